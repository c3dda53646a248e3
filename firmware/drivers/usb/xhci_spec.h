/* Layouts and constants of the eXtensible Host Controller Interface, revision 1.2. */
#pragma once
#include <stdint.h>

#define XHCI_PAGE 4096

/* 5.3: capability registers. */
#define XHCI_CAPLENGTH  0x00
#define XHCI_HCSPARAMS1 0x04
#define XHCI_HCSPARAMS2 0x08
#define XHCI_HCCPARAMS1 0x10
#define XHCI_DBOFF      0x14
#define XHCI_RTSOFF     0x18

#define HCSPARAMS1_SLOTS(value)       ((value)&0xff)
#define HCSPARAMS1_PORTS(value)       ((value) >> 24)
#define HCSPARAMS2_SCRATCHPADS(value) ((value) >> 27 | ((value) >> 21 & 0x1f) << 5)
#define HCCPARAMS1_LARGE_CONTEXTS     (1u << 2)
#define HCCPARAMS1_EXTENDED(value)    (((value) >> 16) * 4)

/* 5.4: operational registers. */
#define XHCI_USBCMD       0x00
#define XHCI_USBSTS       0x04
#define XHCI_PAGESIZE     0x08
#define XHCI_CRCR         0x18
#define XHCI_DCBAAP       0x30
#define XHCI_CONFIG       0x38
#define XHCI_PORTSC(port) (0x400 + 0x10 * ((port)-1))

#define USBCMD_RUN       (1u << 0)
#define USBCMD_RESET     (1u << 1)
#define USBSTS_HALTED    (1u << 0)
#define USBSTS_NOT_READY (1u << 11)
#define PAGESIZE_4K      (1u << 0)

#define PORTSC_CONNECTED       (1u << 0)
#define PORTSC_ENABLED         (1u << 1) /* writing 1 disables */
#define PORTSC_RESET           (1u << 4)
#define PORTSC_POWER           (1u << 9)
#define PORTSC_SPEED(value)    ((value) >> 10 & 0xf)
#define PORTSC_CONNECT_CHANGED (1u << 17)
#define PORTSC_RESET_CHANGED   (1u << 21)

/* 5.5.2: the first interrupter, among the runtime registers. */
#define XHCI_ERSTSZ 0x28
#define XHCI_ERSTBA 0x30
#define XHCI_ERDP   0x38
#define ERDP_BUSY   (1u << 3)

/* 7 and 7.1: extended capabilities, and the one that takes a controller over from firmware. */
#define EXTENDED_ID(value)   ((value)&0xff)
#define EXTENDED_NEXT(value) (((value) >> 8 & 0xff) * 4)
#define EXTENDED_LEGACY      1
#define LEGACY_FIRMWARE_OWNS (1u << 16)
#define LEGACY_SYSTEM_OWNS   (1u << 24)

/* 7.2.2.1.1: the default speed identifiers. */
enum xhci_speed {
    SPEED_FULL = 1,
    SPEED_LOW,
    SPEED_HIGH,
    SPEED_SUPER
};

/* 6.4: transfer request blocks. */
struct xhci_trb {
    uint64_t parameter;
    uint32_t status, control;
};

enum xhci_trb_type {
    TRB_NORMAL = 1,
    TRB_SETUP,
    TRB_DATA,
    TRB_STATUS,
    TRB_LINK = 6,
    TRB_ENABLE_SLOT = 9,
    TRB_DISABLE_SLOT,
    TRB_ADDRESS_DEVICE,
    TRB_CONFIGURE_ENDPOINT,
    TRB_EVALUATE_CONTEXT,
    TRB_RESET_ENDPOINT,
    TRB_SET_DEQUEUE = 16,
    TRB_TRANSFER_EVENT = 32,
    TRB_COMMAND_EVENT,
};

#define TRB_CYCLE           (1u << 0)
#define TRB_TOGGLE_CYCLE    (1u << 1)
#define TRB_EVENT_IF_SHORT  (1u << 2)
#define TRB_EVENT_WHEN_DONE (1u << 5)
#define TRB_IMMEDIATE       (1u << 6)
#define TRB_IN              (1u << 16)
#define TRB_SETUP_DATA_IN   (3u << 16)
#define TRB_TYPE(type)      ((uint32_t)(type) << 10)
#define TRB_ENDPOINT(index) ((uint32_t)(index) << 16)
#define TRB_SLOT(slot)      ((uint32_t)(slot) << 24)

#define EVENT_TYPE(event)     ((event).control >> 10 & 0x3f)
#define EVENT_SLOT(event)     ((event).control >> 24)
#define EVENT_CODE(event)     ((event).status >> 24)
#define EVENT_RESIDUAL(event) ((event).status & 0xffffff)

/* 6.4.5: completion codes. No controller sends 0, so it stands for a timeout. */
enum xhci_code {
    CODE_TIMEOUT,
    CODE_SUCCESS,
    CODE_STALL = 6,
    CODE_SHORT = 13
};

/* 6.5: an entry of the event ring segment table. */
struct xhci_segment {
    uint64_t base, size;
};

/* 6.2: contexts, as arrays of 32-bit words. Index 0 is the slot's; endpoints follow. */
#define XHCI_CONTEXTS         32
#define XHCI_LARGEST_CONTEXT  64
#define CONTEXT_SLOT          0
#define CONTEXT_CONTROL       1
#define CONTEXT_IN(endpoint)  (2 * (endpoint) + 1)
#define INPUT_ADD_FLAGS       1 /* the word in the input control context */
#define SLOT0_SPEED(speed)    ((uint32_t)(speed) << 20)
#define SLOT0_HUB             (1u << 26)
#define SLOT0_LAST(index)     ((uint32_t)(index) << 27)
#define SLOT1_ROOT_PORT(port) ((uint32_t)(port) << 16)
#define SLOT1_PORTS(count)    ((uint32_t)(count) << 24)
#define SLOT2_TT(slot, port)  ((uint32_t)(slot) | (uint32_t)(port) << 8)
#define SLOT2_THINK(time)     ((uint32_t)(time) << 16)
#define EP0_INTERVAL(power)   ((uint32_t)(power) << 16)
#define EP1_THREE_TRIES       (3u << 1)
#define EP1_CONTROL           (4u << 3)
#define EP1_INTERRUPT_IN      (7u << 3)
#define EP1_PACKET(size)      ((uint32_t)(size) << 16)
#define EP4_PAYLOAD(size)     ((uint32_t)(size) << 16)

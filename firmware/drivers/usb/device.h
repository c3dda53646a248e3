/* A USB device as its controller sees it: a slot, contexts and control transfers (xHCI 4.3). */
#pragma once
#include "firmware/drivers/usb/descriptor.h"
#include "firmware/drivers/usb/xhci.h"

#define DEVICE_BLOCKS 16
#define DEVICE_REPLY  512 /* the longest reply that is read */

struct device_dma {
    _Alignas(XHCI_PAGE) uint8_t contexts[XHCI_CONTEXTS * XHCI_LARGEST_CONTEXT];
    struct xhci_trb blocks[DEVICE_BLOCKS];
    uint8_t reply[DEVICE_REPLY];
};

/* One for all devices: a control context, then the contexts that a command is to install. */
struct input_dma {
    _Alignas(XHCI_PAGE) uint32_t words[(1 + XHCI_CONTEXTS) * XHCI_LARGEST_CONTEXT / 4];
};

/* A hub or a keyboard. A controller's root hub is one too, with no parent and no slot. */
struct device {
    struct xhci *xhci; /* NULL if this entry is free */
    struct device *parent;
    volatile struct device_dma *dma;
    volatile struct input_dma *input;
    struct ring control;
    uint32_t route, translator;
    uint8_t slot, speed, tier, port, root_port;
    struct usb_hub_info hub;       /* no ports unless it is a hub */
    uint8_t tries[XHCI_PORTS + 1]; /* by port: enumerations of what is plugged in there */
};

/* bmRequestType and bRequest, as the first word of a setup packet: USB 2.0, tables 9-3 and 11-15,
 * and HID 1.11, 7.2. */
enum usb_request {
    GET_DESCRIPTOR = 0x0680,
    SET_CONFIGURATION = 0x0900,
    GET_HUB_DESCRIPTOR = 0x06a0,
    GET_PORT_STATUS = 0x00a3,
    CLEAR_PORT_FEATURE = 0x0123,
    SET_PORT_FEATURE = 0x0323,
    SET_IDLE = 0x0a21,
    SET_PROTOCOL = 0x0b21,
};

/* Gives a slot and an address to the device on a port that was just reset. `dma` and `input` must
 * be set. Call device_close afterwards, even if this fails. */
bool device_open(struct device *device, struct device *parent, unsigned port, unsigned speed);
void device_close(struct device *device);

/* These tell the controller what the descriptors said. */
bool device_set_control_packet(struct device *device, unsigned packet);
bool device_set_hub(struct device *device, const struct usb_hub_info *hub);
bool device_add_pipe(struct device *device, const struct usb_keyboard_info *keyboard,
                     const struct pipe *pipe);

/* Sends a request that has no data. */
bool device_send(struct device *device, enum usb_request request, uint16_t value, uint16_t index);

/* Asks for up to DEVICE_REPLY bytes and copies them out of the controller's reach. */
bool device_read(struct device *device, enum usb_request request, uint16_t value, uint16_t index,
                 uint8_t *reply, uint16_t size);

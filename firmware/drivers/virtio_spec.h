/* The layouts of a virtio device on PCI. Section numbers are those of VIRTIO 1.2. */
#pragma once
#include "firmware/lib/types.h"

/* 2.1 */
#define STATUS_DRIVER_FOUND 0x03
#define STATUS_DRIVER_OK    0x04
#define STATUS_FEATURES_OK  0x08
#define STATUS_NEEDS_RESET  0x40

/* 2.7.5 */
#define DESCRIPTOR_NEXT  1
#define DESCRIPTOR_WRITE 2

struct descriptor {
    uint64_t address;
    uint32_t size;
    uint16_t flags, next;
};

/* 2.7.8 */
struct used {
    uint32_t head, size;
};

/* 4.1.2 */
#define VIRTIO_VENDOR   0x1af4
#define VIRTIO_FIRST_ID 0x1040
#define VIRTIO_LAST_ID  0x107f

/* 4.1.4: vendor capabilities. */
#define CAPABILITY_VENDOR 0x09
enum {
    CAP_NEXT = 1,
    CAP_TYPE = 3,
    CAP_BAR,
    CAP_OFFSET = 8,
    CAP_LENGTH = 12,
    CAP_NOTIFY_STEP = 16,
    CAP_WINDOW_DATA = 16
};
enum {
    TYPE_COMMON = 1,
    TYPE_NOTIFY,
    TYPE_INTERRUPT,
    TYPE_DEVICE,
    TYPE_WINDOW,
    TYPES
};

/* 4.1.4.3: common configuration. */
enum {
    OFFERED_SELECT = 0,
    OFFERED = 4,
    ACCEPTED_SELECT = 8,
    ACCEPTED = 12,
    DEVICE_STATUS = 20,
    QUEUE_SELECT = 22,
    QUEUE_SIZE = 24,
    QUEUE_ENABLE = 28,
    QUEUE_NOTIFY_OFFSET = 30,
    QUEUE_DESCRIPTORS = 32,
    QUEUE_AVAILABLE = 40,
    QUEUE_USED = 48,
};

/* 5: types of device. */
#define VIRTIO_NETWORK 1
#define VIRTIO_DISK    2

/* 6: of features 32 to 63, VERSION_1 and ACCESS_PLATFORM. */
#define HIGH_FEATURES 0x03

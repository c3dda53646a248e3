/* Section numbers are those of VIRTIO 1.2. All that is read from any ring is hostile. */
#include "payload/hypercrypt/devices/proxy.h"

#include "firmware/cpu/cache.h"
#include "firmware/drivers/virtio.h"
#include "firmware/platform/iommu.h"
#include "payload/hypercrypt/devices/bus.h"
#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/paging/window.h"

/* 4.1.4.10: the legacy registers. */
enum {
    LEGACY_OFFERED = 0,
    LEGACY_ACCEPTED = 4,
    LEGACY_QUEUE_PAGE = 8,
    LEGACY_QUEUE_SIZE = 12,
    LEGACY_QUEUE_SELECT = 14,
    LEGACY_QUEUE_NOTIFY = 16,
    LEGACY_STATUS = 18,
    LEGACY_INTERRUPT_STATUS,
    LEGACY_CONFIGURATION
};

#define INTERRUPT_QUEUE 0x01

/* 2.7.2: the legacy layout of a ring of this many entries. */
#define RING_SIZE      128
#define RING_AVAILABLE (RING_SIZE * sizeof(struct descriptor))
#define RING_USED      PAGE_SIZE
#define RING_INDEX     2
#define RING_ENTRIES   4

#define BOUNCE_SIZE (32 * PAGE_SIZE) /* of each device */

/* A slot is a request in flight. It has two of the real queue's descriptors. */
#define MOST_SLOTS (VIRTIO_RING_SIZE / 2)

/* 5.1. With mergeable buffers, the legacy packet header is the same as the modern one. */
#define NETWORK_MTU       (1 << 3)
#define NETWORK_MAC       (1 << 5)
#define NETWORK_MERGEABLE (1 << 15)
#define MAC_SIZE          6
#define MTU               1500 /* a packet must fit in a slot */

/* 5.2. A request is kept to what fits in a slot, beside its header and status. */
#define DISK_LIMITS    (1 << 1 | 1 << 2) /* SIZE_MAX and SEG_MAX */
#define DISK_READ_ONLY (1 << 5)
#define DISK_FLUSH     (1 << 9)
#define DISK_SLOTS     2
#define CAPACITY_SIZE  8

static const struct kind {
    unsigned queues, slots;
    uint32_t passed, added, needed; /* features: the real device's, ours, and the guest's duty */
    unsigned real_bytes;            /* of the configuration; the rest is `limits` */
    uint32_t limits[2];
    bool shortens; /* whether a buffer for the device to write may be larger than a slot */
} kinds[] = {
    [VIRTIO_NETWORK] = {2,
                        MOST_SLOTS,
                        NETWORK_MAC | NETWORK_MERGEABLE,
                        NETWORK_MTU,
                        NETWORK_MERGEABLE,
                        MAC_SIZE,
                        {0, MTU},
                        .shortens = true},
    [VIRTIO_DISK] = {1,
                     DISK_SLOTS,
                     DISK_READ_ONLY | DISK_FLUSH,
                     DISK_LIMITS,
                     0,
                     CAPACITY_SIZE,
                     {PAGE_SIZE, BOUNCE_SIZE / DISK_SLOTS / PAGE_SIZE - 1}},
};

static struct device {
    struct virtio real;
    const struct kind *kind;
    uint8_t *bounce;
    struct session {
        uint32_t accepted;
        uint16_t selected;
        uint8_t status;
        struct queue {
            uint64_t ring;
            uint16_t taken, finished;
            struct slot {
                bool busy;
                uint16_t head;
                uint32_t readable, writable;
            } slots[MOST_SLOTS];
        } queues[VIRTIO_QUEUES];
    } session;
} devices[PROXY_MOST_DEVICES];
static unsigned device_count;

/* All that the devices can reach, in whole pages. */
static struct {
    _Alignas(PAGE_SIZE) struct virtio_queue queues[VIRTIO_QUEUES];
} hypercrypt_rings[PROXY_MOST_DEVICES];
static _Alignas(PAGE_SIZE) uint8_t bounce_buffers[PROXY_MOST_DEVICES][BOUNCE_SIZE];
static struct iommu_window admitted;

uint16_t proxy_adopt(uint16_t function, unsigned *type)
{
    struct device *device = &devices[device_count];
    struct virtio_queue *rings = hypercrypt_rings[device_count].queues;

    *type = virtio_type(function);
    if ((*type != VIRTIO_NETWORK && *type != VIRTIO_DISK) || device_count == PROXY_MOST_DEVICES)
        return 0;
    *device = (struct device){.kind = &kinds[*type], .bounce = bounce_buffers[device_count]};
    bus_forbid_bars(function);
    if (!virtio_open(&device->real, function, rings))
        return 0;
    iommu_admit(function, &admitted, (uintptr_t)rings, sizeof *hypercrypt_rings);
    iommu_admit(function, &admitted, (uintptr_t)device->bounce, BOUNCE_SIZE);
    hypercrypt_status.bounce.base = (uintptr_t)bounce_buffers;
    hypercrypt_status.bounce.size += BOUNCE_SIZE;
    return PROXY_PORTS + PROXY_PORTS_EACH * device_count++;
}

static void stop(struct device *device)
{
    virtio_reset(&device->real);
    wipe_and_flush(device->bounce, BOUNCE_SIZE);
}

void proxy_stop(void)
{
    for (struct device *device = devices; device < devices + device_count; device++)
        stop(device);
}

static uint32_t slot_size(const struct device *device)
{
    return BOUNCE_SIZE / device->kind->queues / device->kind->slots;
}

static uint8_t *slot_buffer(const struct device *device, unsigned queue, unsigned slot)
{
    return device->bounce + (queue * device->kind->slots + slot) * slot_size(device);
}

static bool is_running(const struct device *device)
{
    return (device->session.status & (STATUS_DRIVER_OK | STATUS_NEEDS_RESET)) == STATUS_DRIVER_OK;
}

static void fail(struct device *device)
{
    stop(device);
    device->session.status |= STATUS_NEEDS_RESET;
    say("virtio device # has stopped: its driver broke the rules", device - devices);
}

static bool read_descriptor(const struct queue *queue, uint16_t index, struct descriptor *out)
{
    return index < RING_SIZE && window_read(queue->ring + index * sizeof *out, out, sizeof *out);
}

/* Copies what the device is to read into the buffer, and measures what it may write. */
static bool gather(const struct device *device, const struct queue *queue, struct slot *slot,
                   uint8_t *buffer)
{
    struct descriptor part = {.flags = DESCRIPTOR_NEXT, .next = slot->head};

    for (unsigned parts = 0; part.flags & DESCRIPTOR_NEXT; parts++) {
        if (parts == RING_SIZE || !read_descriptor(queue, part.next, &part))
            return false;
        uint32_t room = slot_size(device) - slot->readable - slot->writable;
        if (part.flags & DESCRIPTOR_WRITE) {
            if (part.size > room && !device->kind->shortens)
                return false;
            slot->writable += part.size < room ? part.size : room;
        } else {
            if (part.size > room || !window_read(part.address, buffer + slot->readable, part.size))
                return false;
            slot->readable += part.size;
        }
    }
    return slot->readable || slot->writable;
}

static bool scatter(const struct queue *queue, uint16_t head, const uint8_t *data, uint32_t size)
{
    struct descriptor part = {.next = head};

    for (unsigned parts = 0; size; parts++) {
        if (parts == RING_SIZE || !read_descriptor(queue, part.next, &part))
            return false;
        uint32_t piece = !(part.flags & DESCRIPTOR_WRITE) ? 0 : part.size < size ? part.size : size;
        if (!window_write(part.address, data, piece))
            return false;
        data += piece, size -= piece;
    }
    return true;
}

/* Passes on as many of the guest's requests as there are free slots. */
static bool submit(struct device *device, unsigned number)
{
    struct queue *queue = &device->session.queues[number];
    uint64_t available = queue->ring + RING_AVAILABLE;
    uint16_t offered, before = queue->taken;

    if (!queue->ring)
        return true;
    if (!window_read(available + RING_INDEX, &offered, sizeof offered))
        return false;
    for (unsigned i = 0; i < device->kind->slots && queue->taken != offered; i++) {
        struct slot *slot = &queue->slots[i];
        uint8_t *buffer = slot_buffer(device, number, i);
        if (slot->busy)
            continue;
        *slot = (struct slot){.busy = true};
        uint64_t entry = available + RING_ENTRIES + queue->taken++ % RING_SIZE * sizeof slot->head;
        if (!window_read(entry, &slot->head, sizeof slot->head) ||
            !gather(device, queue, slot, buffer))
            return false;
        struct descriptor parts[] = {
            {(uintptr_t)buffer, slot->readable, .flags = 0},
            {(uintptr_t)buffer + slot->readable, slot->writable, .flags = DESCRIPTOR_WRITE},
        };
        virtio_submit(&device->real.queues[number], 2 * i, parts, ARRAY_SIZE(parts));
    }
    if (queue->taken != before)
        virtio_notify(&device->real, number);
    return true;
}

static bool finish(struct device *device, unsigned number, unsigned i, uint32_t written)
{
    struct queue *queue = &device->session.queues[number];
    struct slot *slot = &queue->slots[i];

    if (!slot->busy)
        return false;
    uint8_t *buffer = slot_buffer(device, number, i);
    struct used used = {slot->head, written < slot->writable ? written : slot->writable};
    uint64_t ring = queue->ring + RING_USED;
    uint64_t entry = ring + RING_ENTRIES + queue->finished++ % RING_SIZE * sizeof used;
    bool delivered = scatter(queue, slot->head, buffer + slot->readable, used.size);
    wipe_and_flush(buffer, slot->readable + slot->writable);
    slot->busy = false;
    return delivered && window_write(entry, &used, sizeof used) &&
           window_write(ring + RING_INDEX, &queue->finished, sizeof queue->finished);
}

/* Reading the real status lowers the line, so whatever finishes after that raises it again. */
static uint8_t take_interrupt(struct device *device)
{
    uint8_t cause = virtio_get(&device->real, TYPE_INTERRUPT, 0, 1) & INTERRUPT_QUEUE;
    struct used used;

    for (unsigned number = 0; cause && is_running(device) && number < device->kind->queues;
         number++) {
        bool good = true;
        while (good && virtio_collect(&device->real.queues[number], &used))
            good = finish(device, number, used.head / 2 % MOST_SLOTS, used.size);
        if (!good || !submit(device, number))
            fail(device);
    }
    return cause;
}

static void set_status(struct device *device, uint8_t status)
{
    const struct kind *kind = device->kind;
    struct session *session = &device->session;
    bool starts = status & ~session->status & STATUS_DRIVER_OK;

    if (!status) {
        stop(device);
        *session = (struct session){0};
        return;
    }
    session->status |= status & ~STATUS_NEEDS_RESET;
    if (!starts)
        return;
    bool good = !(kind->needed & ~session->accepted) &&
                virtio_start(&device->real, session->accepted & kind->passed, kind->queues);
    for (unsigned number = 0; good && number < kind->queues; number++)
        good = submit(device, number);
    if (!good)
        fail(device);
}

static uint32_t read_configuration(const struct device *device, unsigned offset, unsigned size)
{
    const struct kind *kind = device->kind;
    uint32_t value = 0;

    for (unsigned at = offset + size; at-- > offset;) {
        value <<= 8;
        if (at < kind->real_bytes)
            value |= virtio_get(&device->real, TYPE_DEVICE, at, 1);
        else if (at - kind->real_bytes < sizeof kind->limits)
            value |= ((const uint8_t *)kind->limits)[at - kind->real_bytes];
    }
    return value;
}

static struct device *device_at(uint16_t port)
{
    unsigned number = (port - PROXY_PORTS) / PROXY_PORTS_EACH;

    return number < device_count ? &devices[number] : NULL;
}

static struct queue *selected(struct device *device)
{
    struct session *session = &device->session;

    return session->selected < device->kind->queues ? &session->queues[session->selected] : NULL;
}

uint32_t proxy_read(uint16_t port, unsigned size)
{
    struct device *device = device_at(port);

    if (!device)
        return UINT32_MAX;
    switch (port % PROXY_PORTS_EACH) {
    case LEGACY_OFFERED:
        return (virtio_features(&device->real) & device->kind->passed) | device->kind->added;
    case LEGACY_ACCEPTED:
        return device->session.accepted;
    case LEGACY_QUEUE_PAGE:
        return selected(device) ? selected(device)->ring / PAGE_SIZE : 0;
    case LEGACY_QUEUE_SIZE:
        return selected(device) ? RING_SIZE : 0;
    case LEGACY_STATUS:
        return device->session.status;
    case LEGACY_INTERRUPT_STATUS:
        return take_interrupt(device);
    case LEGACY_CONFIGURATION ... PROXY_PORTS_EACH - 1:
        return read_configuration(device, port % PROXY_PORTS_EACH - LEGACY_CONFIGURATION, size);
    }
    return 0;
}

void proxy_write(uint16_t port, uint32_t value)
{
    struct device *device = device_at(port);

    if (!device)
        return;
    switch (port % PROXY_PORTS_EACH) {
    case LEGACY_ACCEPTED:
        device->session.accepted = value;
        break;
    case LEGACY_QUEUE_PAGE:
        if (selected(device))
            selected(device)->ring = (uint64_t)value * PAGE_SIZE;
        break;
    case LEGACY_QUEUE_SELECT:
        device->session.selected = value;
        break;
    case LEGACY_QUEUE_NOTIFY:
        if (is_running(device) && value < device->kind->queues && !submit(device, value))
            fail(device);
        break;
    case LEGACY_STATUS:
        set_status(device, value);
        break;
    }
}

#include "firmware/drivers/virtio.h"

#include "firmware/cpu/x86.h"
#include "firmware/lib/string.h"
#include "firmware/platform/pci.h"

/* Points the window at a register, and returns the offset of the window's data. */
static uint8_t aim_window(const struct virtio *device, unsigned type, uint32_t offset,
                          unsigned size)
{
    uint16_t function = device->function;
    uint8_t window = device->capabilities[TYPE_WINDOW], target = device->capabilities[type];

    pci_write32(function, window + CAP_BAR, pci_read8(function, target + CAP_BAR));
    pci_write32(function, window + CAP_OFFSET, pci_read32(function, target + CAP_OFFSET) + offset);
    pci_write32(function, window + CAP_LENGTH, size);
    return window + CAP_WINDOW_DATA;
}

uint32_t virtio_get(const struct virtio *device, unsigned type, uint32_t offset, unsigned size)
{
    return pci_read32(device->function, aim_window(device, type, offset, size)) &
           UINT32_MAX >> (32 - 8 * size);
}

static void put(const struct virtio *device, unsigned type, uint32_t offset, unsigned size,
                uint32_t value)
{
    pci_write32(device->function, aim_window(device, type, offset, size), value);
}

unsigned virtio_type(uint16_t function)
{
    uint32_t id = pci_read32(function, PCI_VENDOR), device = id >> 16;

    if ((uint16_t)id != VIRTIO_VENDOR || device < VIRTIO_FIRST_ID || device > VIRTIO_LAST_ID)
        return 0;
    return device - VIRTIO_FIRST_ID;
}

bool virtio_open(struct virtio *device, uint16_t function,
                 struct virtio_queue queues[VIRTIO_QUEUES])
{
    *device = (struct virtio){.function = function, .queues = queues};
    for (uint8_t at = pci_read8(function, PCI_CAPABILITY_LIST); at;
         at = pci_read8(function, at + CAP_NEXT)) {
        uint8_t type = pci_read8(function, at + CAP_TYPE);
        if (pci_read8(function, at) == CAPABILITY_VENDOR && type < TYPES)
            device->capabilities[type] = at;
    }
    for (unsigned type = TYPE_COMMON; type < TYPES; type++)
        if (!device->capabilities[type])
            return false;
    pci_write16(function, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    virtio_reset(device);
    return true;
}

void virtio_reset(struct virtio *device)
{
    put(device, TYPE_COMMON, DEVICE_STATUS, 1, 0);
    while (virtio_get(device, TYPE_COMMON, DEVICE_STATUS, 1))
        cpu_relax();
    memset(device->queues, 0, VIRTIO_QUEUES * sizeof *device->queues);
}

static uint32_t offered(const struct virtio *device, unsigned word)
{
    put(device, TYPE_COMMON, OFFERED_SELECT, 4, word);
    return virtio_get(device, TYPE_COMMON, OFFERED, 4);
}

static void accept(const struct virtio *device, unsigned word, uint32_t features)
{
    put(device, TYPE_COMMON, ACCEPTED_SELECT, 4, word);
    put(device, TYPE_COMMON, ACCEPTED, 4, features);
}

uint32_t virtio_features(const struct virtio *device)
{
    return offered(device, 0);
}

static void put_address(const struct virtio *device, uint32_t offset, const void *address)
{
    put(device, TYPE_COMMON, offset, 4, (uintptr_t)address);
    put(device, TYPE_COMMON, offset + 4, 4, 0);
}

bool virtio_start(struct virtio *device, uint32_t features, unsigned queues)
{
    uint32_t step =
        pci_read32(device->function, device->capabilities[TYPE_NOTIFY] + CAP_NOTIFY_STEP);
    uint8_t agreed = STATUS_DRIVER_FOUND | STATUS_FEATURES_OK;

    put(device, TYPE_COMMON, DEVICE_STATUS, 1, STATUS_DRIVER_FOUND);
    accept(device, 0, features);
    accept(device, 1, offered(device, 1) & HIGH_FEATURES);
    put(device, TYPE_COMMON, DEVICE_STATUS, 1, agreed);
    if (!(virtio_get(device, TYPE_COMMON, DEVICE_STATUS, 1) & STATUS_FEATURES_OK))
        return false;

    for (unsigned i = 0; i < queues; i++) {
        struct virtio_queue *queue = &device->queues[i];
        put(device, TYPE_COMMON, QUEUE_SELECT, 2, i);
        if (virtio_get(device, TYPE_COMMON, QUEUE_SIZE, 2) < VIRTIO_RING_SIZE)
            return false;
        put(device, TYPE_COMMON, QUEUE_SIZE, 2, VIRTIO_RING_SIZE);
        put_address(device, QUEUE_DESCRIPTORS, queue->descriptors);
        put_address(device, QUEUE_AVAILABLE, &queue->available);
        put_address(device, QUEUE_USED, &queue->used);
        device->doorbells[i] = virtio_get(device, TYPE_COMMON, QUEUE_NOTIFY_OFFSET, 2) * step;
        put(device, TYPE_COMMON, QUEUE_ENABLE, 2, 1);
    }
    put(device, TYPE_COMMON, DEVICE_STATUS, 1, agreed | STATUS_DRIVER_OK);
    return true;
}

void virtio_submit(struct virtio_queue *queue, uint16_t head, const struct descriptor *parts,
                   size_t count)
{
    uint16_t next = head, index = queue->available.index;

    for (const struct descriptor *part = parts; part < parts + count; part++) {
        if (!part->size)
            continue;
        queue->descriptors[next] =
            (struct descriptor){part->address, part->size, part->flags | DESCRIPTOR_NEXT, next + 1};
        next++;
    }
    queue->descriptors[next - 1].flags &= ~DESCRIPTOR_NEXT;
    queue->available.ring[index % VIRTIO_RING_SIZE] = head;
    __atomic_store_n(&queue->available.index, index + 1, __ATOMIC_SEQ_CST);
}

void virtio_notify(const struct virtio *device, unsigned queue)
{
    put(device, TYPE_NOTIFY, device->doorbells[queue], 2, queue);
}

bool virtio_collect(struct virtio_queue *queue, struct used *used)
{
    if (queue->taken == __atomic_load_n(&queue->used.index, __ATOMIC_ACQUIRE))
        return false;
    *used = queue->used.ring[queue->taken++ % VIRTIO_RING_SIZE];
    return true;
}

#include "payload/hypercrypt/devices/card.h"

#include "firmware/lib/string.h"
#include "firmware/platform/pci.h"
#include "payload/hypercrypt/devices/bus.h"
#include "payload/hypercrypt/paging/memory.h"

/* 4.1.2 */
#define VENDOR   0x1af4
#define FIRST_ID 0x1040
#define LAST_ID  0x107f

/* PCI Local Bus 3.0, 6.8.2. */
#define CAPABILITY_MSI_X 0x11
#define MSI_X_TABLE      4
#define MSI_X_BAR        7

#define RING_SIZE (2 * CARD_SLOTS)

unsigned card_type(uint16_t function)
{
    uint32_t id = pci_read32(function, PCI_VENDOR), device = id >> 16;

    return (uint16_t)id == VENDOR && device >= FIRST_ID && device <= LAST_ID ? device - FIRST_ID
                                                                             : 0;
}

static uintptr_t take_bar(uint16_t function, unsigned number)
{
    struct span bar = bus_bar(function, number);

    memory_forbid(bar);
    return bar.base;
}

bool card_open(struct card *card, uint16_t function)
{
    uintptr_t *places[] = {[TYPE_COMMON] = &card->common,
                           [TYPE_NOTIFY] = &card->notify,
                           [TYPE_INTERRUPT] = &card->interrupt_status,
                           [TYPE_DEVICE] = &card->configuration};

    for (uint8_t at = pci_read8(function, PCI_CAPABILITY_LIST); at;
         at = pci_read8(function, at + CAP_NEXT)) {
        uint8_t id = pci_read8(function, at), type = pci_read8(function, at + CAP_TYPE);
        if (id == CAPABILITY_MSI_X)
            take_bar(function, pci_read8(function, at + MSI_X_TABLE) & MSI_X_BAR);
        if (id != CAPABILITY_VENDOR || type < TYPE_COMMON || type > TYPE_DEVICE)
            continue;
        *places[type] = take_bar(function, pci_read8(function, at + CAP_BAR)) +
                        pci_read32(function, at + CAP_OFFSET);
        if (type == TYPE_NOTIFY)
            card->notify_step = pci_read32(function, at + CAP_NOTIFY_STEP);
    }
    if (!card->common || !card->notify || !card->interrupt_status || !card->configuration)
        return false;
    pci_write16(function, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    card_reset(card);
    return true;
}

void card_reset(struct card *card)
{
    mmio_write8(card->common + DEVICE_STATUS, 0);
    while (mmio_read8(card->common + DEVICE_STATUS))
        cpu_relax();
    memset(card->queues, 0, sizeof card->queues);
}

uint32_t card_features(const struct card *card)
{
    mmio_write32(card->common + OFFERED_SELECT, 0);
    return mmio_read32(card->common + OFFERED);
}

static void put_address(uintptr_t field, const void *address)
{
    mmio_write32(field, (uintptr_t)address);
    mmio_write32(field + 4, 0);
}

bool card_start(struct card *card, uint32_t features, unsigned queues)
{
    uintptr_t common = card->common;

    mmio_write8(common + DEVICE_STATUS, STATUS_DRIVER_FOUND);
    mmio_write32(common + ACCEPTED_SELECT, 0);
    mmio_write32(common + ACCEPTED, features);
    mmio_write32(common + OFFERED_SELECT, 1);
    mmio_write32(common + ACCEPTED_SELECT, 1);
    mmio_write32(common + ACCEPTED, mmio_read32(common + OFFERED) & HIGH_FEATURES);
    mmio_write8(common + DEVICE_STATUS, STATUS_DRIVER_FOUND | STATUS_FEATURES_OK);
    if (!(mmio_read8(common + DEVICE_STATUS) & STATUS_FEATURES_OK))
        return false;

    for (unsigned i = 0; i < queues; i++) {
        struct card_queue *queue = &card->queues[i];
        mmio_write16(common + QUEUE_SELECT, i);
        if (mmio_read16(common + QUEUE_SIZE) < RING_SIZE)
            return false;
        mmio_write16(common + QUEUE_SIZE, RING_SIZE);
        put_address(common + QUEUE_DESCRIPTORS, queue->descriptors);
        put_address(common + QUEUE_AVAILABLE, &queue->available);
        put_address(common + QUEUE_USED, &queue->used);
        queue->doorbell =
            card->notify + mmio_read16(common + QUEUE_NOTIFY_OFFSET) * card->notify_step;
        mmio_write16(common + QUEUE_ENABLE, 1);
    }
    mmio_write8(common + DEVICE_STATUS,
                STATUS_DRIVER_FOUND | STATUS_FEATURES_OK | STATUS_DRIVER_OK);
    return true;
}

void card_submit(struct card_queue *queue, unsigned slot, void *buffer, uint32_t readable,
                 uint32_t writable)
{
    uint16_t first = 2 * slot, index = queue->available.index;

    queue->descriptors[first] =
        (struct descriptor){(uintptr_t)buffer, readable, writable ? DESCRIPTOR_NEXT : 0, first + 1};
    queue->descriptors[first + 1] =
        (struct descriptor){(uintptr_t)buffer + readable, writable, DESCRIPTOR_WRITE, 0};
    queue->available.ring[index % RING_SIZE] = readable ? first : first + 1;
    __atomic_store_n(&queue->available.index, index + 1, __ATOMIC_SEQ_CST);
}

void card_notify(struct card *card, unsigned queue)
{
    mmio_write16(card->queues[queue].doorbell, queue);
}

bool card_collect(struct card_queue *queue, unsigned *slot, uint32_t *written)
{
    if (queue->taken == __atomic_load_n(&queue->used.index, __ATOMIC_ACQUIRE))
        return false;
    struct used used = queue->used.ring[queue->taken++ % RING_SIZE];
    *slot = used.head / 2 % CARD_SLOTS;
    *written = used.size;
    return true;
}

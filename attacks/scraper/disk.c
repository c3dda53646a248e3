/* A virtio block device with one request in flight. Sections are those of VIRTIO 1.2. */
#include "attacks/scraper/disk.h"

#include "firmware/cpu/x86.h"
#include "firmware/drivers/virtio.h"
#include "firmware/platform/clock.h"
#include "firmware/platform/pci.h"

#define BLOCK_DEVICE 0x10421af4 /* 4.1.2 */

#define REQUEST_WRITE 1 /* 5.2.6 */
#define REQUEST_OK    0
#define SECTOR_SIZE   512

#define RING_SIZE  4
#define TIMEOUT_MS 120000

static struct {
    _Alignas(16) struct descriptor descriptors[RING_SIZE];
    struct {
        uint16_t flags, index, ring[RING_SIZE];
    } available;
    struct {
        uint16_t flags, index;
        uint32_t ring[2 * RING_SIZE];
    } used;
    struct {
        uint32_t type, reserved;
        uint64_t sector;
    } request;
    uint8_t status;
} volatile queue;

static uint16_t function;
static uint8_t capabilities[TYPES];

/* Goes through the window in configuration space (4.1.4.9), wherever the firmware put the BAR. */
static void put(unsigned type, uint32_t offset, unsigned size, uint32_t value)
{
    uint8_t window = capabilities[TYPE_WINDOW], target = capabilities[type];

    pci_write32(function, window + CAP_BAR, pci_read8(function, target + CAP_BAR));
    pci_write32(function, window + CAP_OFFSET, pci_read32(function, target + CAP_OFFSET) + offset);
    pci_write32(function, window + CAP_LENGTH, size);
    pci_write32(function, window + CAP_WINDOW_DATA, value);
}

static bool find_capabilities(void)
{
    if (pci_read32(function, PCI_VENDOR) != BLOCK_DEVICE)
        return false;
    for (uint8_t at = pci_read8(function, PCI_CAPABILITY_LIST); at;
         at = pci_read8(function, at + CAP_NEXT)) {
        uint8_t type = pci_read8(function, at + CAP_TYPE);
        if (pci_read8(function, at) == CAPABILITY_VENDOR && type < TYPES)
            capabilities[type] = at;
    }
    return capabilities[TYPE_COMMON] && capabilities[TYPE_NOTIFY] && capabilities[TYPE_WINDOW];
}

static void put_address(uint32_t offset, const volatile void *address)
{
    put(TYPE_COMMON, offset, 4, (uintptr_t)address);
    put(TYPE_COMMON, offset + 4, 4, 0);
}

bool disk_start(uint16_t pci_function)
{
    function = pci_function;
    if (!find_capabilities())
        return false;
    pci_write16(function, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    put(TYPE_COMMON, DEVICE_STATUS, 1, 0);
    put(TYPE_COMMON, DEVICE_STATUS, 1, STATUS_DRIVER_FOUND);
    put(TYPE_COMMON, ACCEPTED_SELECT, 4, 1);
    put(TYPE_COMMON, ACCEPTED, 4, HIGH_FEATURES);
    put(TYPE_COMMON, DEVICE_STATUS, 1, STATUS_DRIVER_FOUND | STATUS_FEATURES_OK);
    put(TYPE_COMMON, QUEUE_SIZE, 2, RING_SIZE);
    put_address(QUEUE_DESCRIPTORS, queue.descriptors);
    put_address(QUEUE_AVAILABLE, &queue.available);
    put_address(QUEUE_USED, &queue.used);
    put(TYPE_COMMON, QUEUE_ENABLE, 2, 1);
    put(TYPE_COMMON, DEVICE_STATUS, 1, STATUS_DRIVER_FOUND | STATUS_FEATURES_OK | STATUS_DRIVER_OK);
    return true;
}

bool disk_write(uint64_t offset, uint64_t address, uint32_t size)
{
    queue.request.type = REQUEST_WRITE;
    queue.request.sector = offset / SECTOR_SIZE;
    queue.descriptors[0] =
        (struct descriptor){(uintptr_t)&queue.request, sizeof queue.request, DESCRIPTOR_NEXT, 1};
    queue.descriptors[1] = (struct descriptor){address, size, DESCRIPTOR_NEXT, 2};
    queue.descriptors[2] = (struct descriptor){(uintptr_t)&queue.status, 1, DESCRIPTOR_WRITE, 0};
    queue.available.index++; /* every entry of the ring names descriptor 0 */
    put(TYPE_NOTIFY, 0, 2, 0);
    return CLOCK_WAIT(queue.used.index == queue.available.index, TIMEOUT_MS) &&
           queue.status == REQUEST_OK;
}

/* A virtio block device with one request in flight. Sections are those of VIRTIO 1.2. */
#include "attacks/scraper/disk.h"

#include "firmware/cpu/x86.h"
#include "firmware/drivers/virtio.h"
#include "firmware/platform/clock.h"

#define REQUEST_WRITE 1 /* 5.2.6 */
#define REQUEST_OK    0
#define SECTOR_SIZE   512

#define TIMEOUT_MS 120000

static struct virtio disk;
static struct virtio_queue queues[VIRTIO_QUEUES];

bool disk_start(uint16_t pci_function)
{
    return virtio_type(pci_function) == VIRTIO_DISK && virtio_open(&disk, pci_function, queues) &&
           virtio_start(&disk, 0, 1);
}

bool disk_write(uint64_t offset, uint64_t address, uint32_t size)
{
    static struct {
        uint32_t type, reserved;
        uint64_t sector;
    } request = {.type = REQUEST_WRITE};
    static volatile uint8_t status;
    struct descriptor parts[] = {
        {.address = (uintptr_t)&request, .size = sizeof request},
        {.address = address, .size = size},
        {.address = (uintptr_t)&status, .size = sizeof status, .flags = DESCRIPTOR_WRITE},
    };
    struct used used;

    request.sector = offset / SECTOR_SIZE;
    virtio_submit(disk.queues, 0, parts, ARRAY_SIZE(parts));
    virtio_notify(&disk, 0);
    return CLOCK_WAIT(virtio_collect(disk.queues, &used), TIMEOUT_MS) && status == REQUEST_OK;
}

/* disk.h for Bochs: the first IDE disk, by programmed I/O. The scraper booted from its start. */
#include "attacks/scraper/disk.h"
#include "firmware/boot/multiboot.h"
#include "firmware/cpu/x86.h"

/* ATA/ATAPI-6, sections 7 and 8.62, at the primary channel's legacy ports. */
#define DATA          0x1f0
#define SECTOR_COUNT  0x1f2
#define LBA           0x1f3 /* three ports, low byte first */
#define DEVICE        0x1f6
#define DEVICE_LBA    0xe0
#define COMMAND       0x1f7
#define WRITE_SECTORS 0x30
#define STATUS        0x1f7
#define STATUS_ERROR  0x01
#define STATUS_DATA   0x08
#define STATUS_READY  0x40
#define STATUS_BUSY   0x80

#define SECTOR 512
#define PIECE  PAGE_SIZE

static bool settles_with(uint8_t wanted)
{
    uint8_t status;

    while ((status = inb(STATUS)) & STATUS_BUSY)
        cpu_relax();
    return (status & (wanted | STATUS_ERROR)) == wanted;
}

bool disk_start(uint16_t pci_function)
{
    (void)pci_function;
    outb(DEVICE, DEVICE_LBA);
    return settles_with(STATUS_READY);
}

/* Nearly all the time goes here, and Bochs takes as long for a vector as for a word. */
static bool is_zero(uint64_t address, uint32_t size)
{
    bool zero;

    __asm__("vpxor %%xmm0, %%xmm0, %%xmm0\n"
            "1: .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
            "vorps 32 * \\n(%1), %%ymm0, %%ymm0\n"
            ".endr\n"
            "add $512, %1; sub $512, %2; jnz 1b\n"
            "vptest %%ymm0, %%ymm0"
            : "=@ccz"(zero), "+r"(address), "+r"(size)
            :
            : "memory");
    return zero;
}

static bool write_piece(uint32_t first, uint64_t address, uint8_t sectors)
{
    outb(DEVICE, DEVICE_LBA | first >> 24);
    outb(SECTOR_COUNT, sectors);
    for (int i = 0; i < 3; i++)
        outb(LBA + i, first >> 8 * i);
    outb(COMMAND, WRITE_SECTORS);
    while (sectors--) {
        size_t words = SECTOR / 2;

        if (!settles_with(STATUS_DATA))
            return false;
        __asm__ volatile("rep outsw" : "+S"(address), "+c"(words) : "d"(DATA) : "memory");
    }
    return settles_with(STATUS_READY);
}

bool disk_write(uint64_t offset, uint64_t address, uint32_t size)
{
    for (uint32_t done = 0; done < size; done += PIECE) {
        uint32_t piece = size - done < PIECE ? size - done : PIECE;
        /* Lower down lie the boot image, and the scraper's own place, which is written twice. */
        bool blank = offset + done >= (uintptr_t)multiboot_end;

        if (!(blank && is_zero(address + done, piece)) &&
            !write_piece((offset + done) / SECTOR, address + done, piece / SECTOR))
            return false;
    }
    return true;
}

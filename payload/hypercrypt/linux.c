/* Offsets are those of Linux's Documentation/arch/x86/boot.rst and zero-page.rst. */
#include "payload/hypercrypt/linux.h"

#include "firmware/boot/multiboot.h"
#include "firmware/lib/string.h"
#include "payload/hypercrypt/boot.h"
#include "payload/hypercrypt/paging/window.h"

enum {
    VIDEO_CURSOR_ROW = 0x001,
    VIDEO_MODE = 0x006,
    VIDEO_COLUMNS = 0x007,
    VIDEO_ROWS = 0x00e,
    VIDEO_IS_VGA = 0x00f,
    VIDEO_POINTS = 0x010,
    E820_COUNT = 0x1e8,
    SETUP_SECTORS = 0x1f1,
    HEADER_LENGTH = 0x201,
    HEADER_MAGIC = 0x202,
    HEADER_VERSION = 0x206,
    LOADER_TYPE = 0x210,
    RAMDISK_IMAGE = 0x218,
    RAMDISK_SIZE = 0x21c,
    COMMAND_LINE = 0x228,
    PREFERRED_ADDRESS = 0x258,
    INIT_SIZE = 0x260,
    E820_TABLE = 0x2d0,
};

#define E820_ENTRY_SIZE 20
#define OLDEST_VERSION  0x020a
#define UNKNOWN_LOADER  0xff
#define SECTOR_SIZE     512
#define KERNEL_ADDRESS  0x100000
#define BOOT_CS         0x10
#define BOOT_DS         0x18
#define FLAT_CODE       0xc9b
#define FLAT_DATA       0xc93

/* Where they lie for the guest. */
#define PARAMETERS_ADDRESS 0x10000
#define ARGUMENTS_ADDRESS  0x11000

#define FIELD(bits, base, offset) (*(uint##bits##_t *)((base) + (offset)))

static uint8_t page[PAGE_SIZE];

static void give_parameters(const uint8_t *kernel)
{
    page[VIDEO_CURSOR_ROW] = 2;
    page[VIDEO_MODE] = 3;
    page[VIDEO_COLUMNS] = 80;
    page[VIDEO_ROWS] = 25;
    page[VIDEO_IS_VGA] = true;
    page[VIDEO_POINTS] = 16;
    memcpy(page + SETUP_SECTORS, kernel + SETUP_SECTORS,
           HEADER_MAGIC + kernel[HEADER_LENGTH] - SETUP_SECTORS);
    page[LOADER_TYPE] = UNKNOWN_LOADER;
    FIELD(32, page, RAMDISK_IMAGE) = boot.initramfs.base;
    FIELD(32, page, RAMDISK_SIZE) = boot.initramfs.size;
    FIELD(32, page, COMMAND_LINE) = ARGUMENTS_ADDRESS;
    page[E820_COUNT] = boot.ranges;
    for (size_t i = 0; i < boot.ranges; i++)
        memcpy(page + E820_TABLE + i * E820_ENTRY_SIZE, &boot.map[i], E820_ENTRY_SIZE);
    window_preload(PARAMETERS_ADDRESS, page, PAGE_SIZE, false);

    memset(page, 0, PAGE_SIZE);
    memcpy(page, boot.linux_arguments, BOOT_COMMAND_LINE);
    window_preload(ARGUMENTS_ADDRESS, page, PAGE_SIZE, false);
}

void linux_load(struct core *self)
{
    const uint8_t *kernel = (const uint8_t *)boot.kernel.base;
    size_t setup = (kernel[SETUP_SECTORS] + 1) * SECTOR_SIZE;
    struct vmcb *vmcb = &self->vmcb;

    if (boot.kernel.size <= setup || memcmp(kernel + HEADER_MAGIC, "HdrS", 4) ||
        FIELD(16, kernel, HEADER_VERSION) < OLDEST_VERSION)
        refuse("the first module is not a bzImage", 0);
    if (FIELD(64, kernel, PREFERRED_ADDRESS) + FIELD(32, kernel, INIT_SIZE) >
        (uintptr_t)multiboot_start)
        refuse("the kernel does not fit below # MiB", (uintptr_t)multiboot_start >> 20);

    window_preload(0, NULL, PAGE_SIZE, false); /* the BIOS's data */
    give_parameters(kernel);
    window_preload(KERNEL_ADDRESS, kernel + setup, boot.kernel.size - setup, true);
    window_preload(boot.initramfs.base, (void *)boot.initramfs.base, boot.initramfs.size, false);
    window_clear_rest();

    vmcb->cr0 |= CR0_PE;
    vmcb->cs = (struct segment){BOOT_CS, FLAT_CODE, UINT32_MAX, 0};
    vmcb->ds = vmcb->es = vmcb->ss = (struct segment){BOOT_DS, FLAT_DATA, UINT32_MAX, 0};
    vmcb->rip = KERNEL_ADDRESS;
    self->registers.rsi = PARAMETERS_ADDRESS;
}

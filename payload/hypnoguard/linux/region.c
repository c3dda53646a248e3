/*
 * The payload runs at fixed addresses, so the module takes that memory from Linux as it loads.
 * Linux hands out its lowest 16 MiB last, and moves away what programs and the page cache have
 * there. Memory that the kernel's arguments have set aside serves too.
 */
#include "module.h"

#include <asm/e820/api.h>
#include <linux/gfp.h>
#include <linux/io.h>
#include <linux/ioport.h>
#include <linux/mm.h>

#include "firmware/platform/physical.h"
#include "payload/hypnoguard/layout.h"

#ifndef ACR_FLAGS_NONE /* Before Linux 6.17, that argument is a type of migration. */
#define ACR_FLAGS_NONE MIGRATE_MOVABLE
#endif

/*
 * OVMF's reset vector writes to its work area at every wake, but where its first phase is 32-bit
 * code, the memory map gives that page to Linux. Sealed, it would fail its tag and end the session.
 * OVMF is known by the NVS memory just above (edk2: OvmfPkgIa32X64.fdf, and MemDetect.c).
 */
#define OVMF_WORK_AREA   0x808000
#define OVMF_FIRST_STACK 0x810000

static bool allocated;
static struct page *work_area;

/* Whatever the firmware has kept for itself, it may use again at a wake. */
static bool firmware_spares(u64 base, size_t size)
{
    for (u64 page = base; page < base + size; page += PAGE_SIZE)
        if (!e820__mapped_raw_any(page, page + PAGE_SIZE, E820_TYPE_RAM))
            return false;
    return true;
}

/* Linux allocates nothing from the first MiB but a place for its own real-mode code. */
static bool low_pages_are_free(void)
{
    void *const *code = kernel_symbol("real_mode_header");
    const char *start = kernel_symbol("real_mode_blob"), *end = kernel_symbol("real_mode_blob_end");

    return code && start && end &&
           !ranges_overlap(HG_LOW_BASE, HG_LOW_SIZE, __pa(*code), end - start);
}

static bool is_linuxs(u64 base, size_t size)
{
    return region_intersects(base, size, IORESOURCE_SYSTEM_RAM, IORES_DESC_NONE) != REGION_DISJOINT;
}

static bool take_payload_region(void)
{
    if (allocated || !is_linuxs(HG_BASE, HG_REGION_SIZE))
        return true;
    allocated = !alloc_contig_range(PHYS_PFN(HG_BASE), PHYS_PFN(HG_BASE + HG_REGION_SIZE),
                                    ACR_FLAGS_NONE, GFP_KERNEL);
    return allocated;
}

/* alloc_contig_range takes nothing near reserved memory, so ask for low pages until it comes. */
static bool take_work_area(void)
{
    LIST_HEAD(others);
    struct page *page, *next;

    if (!e820__mapped_raw_any(OVMF_FIRST_STACK, OVMF_FIRST_STACK + 1, E820_TYPE_NVS) ||
        !is_linuxs(OVMF_WORK_AREA, PAGE_SIZE))
        return true;
    while (!work_area && (page = alloc_page(GFP_DMA | __GFP_MOVABLE | __GFP_NOWARN))) {
        if (page_to_phys(page) == OVMF_WORK_AREA)
            work_area = page;
        else
            list_add(&page->lru, &others);
    }
    list_for_each_entry_safe(page, next, &others, lru)
        __free_page(page);
    return work_area;
}

const char *region_claim(void)
{
    if (!firmware_spares(HG_BASE, HG_REGION_SIZE) || !firmware_spares(HG_LOW_BASE, HG_LOW_SIZE))
        return "the firmware keeps the memory that the payload must run in";
    if (!low_pages_are_free() || !take_payload_region())
        return "Linux is using the payload's memory; reboot, or boot with " HG_KERNEL_ARGUMENTS;
    if (!take_work_area())
        return "Linux is using a page that the firmware overwrites; reboot, or boot with "
               "memmap=4K$" __stringify(OVMF_WORK_AREA);
    return NULL;
}

struct e820_range region_clear_work_area(void)
{
    if (!work_area)
        return (struct e820_range){};
    clear_page(page_address(work_area));
    return (struct e820_range){OVMF_WORK_AREA, PAGE_SIZE, E820_RESERVED};
}

void region_release(void)
{
    if (allocated)
        free_contig_range(PHYS_PFN(HG_BASE), PHYS_PFN(HG_REGION_SIZE));
    if (work_area)
        __free_page(work_area);
}

/*
 * UEFI's runtime services are code and data that Linux calls in kernel mode, in memory that is not
 * sealed. The firmware may use it at a wake, so it can be neither encrypted nor required to stay
 * the same. Instead a copy sleeps in sealed memory, and is put back before Linux can call anything.
 */
#include "module.h"

#include <linux/efi.h>
#include <linux/io.h>
#include <linux/slab.h>

struct runtime_range {
    struct list_head link;
    u64 address;
    size_t size;
    void *live;
    u8 copy[];
};

static LIST_HEAD(ranges);

u64 uefi_acpi_pointer(void)
{
    return efi.acpi20 != EFI_INVALID_TABLE_ADDR ? efi.acpi20 : efi.acpi;
}

bool uefi_map_runtime(void)
{
    const efi_memory_desc_t *entry;

    if (!efi_enabled(EFI_RUNTIME_SERVICES))
        return true;
    for_each_efi_memory_desc(entry)
    {
        if (entry->type != EFI_RUNTIME_SERVICES_CODE && entry->type != EFI_RUNTIME_SERVICES_DATA)
            continue;
        size_t size = entry->num_pages * EFI_PAGE_SIZE;
        struct runtime_range *range = kvmalloc(struct_size(range, copy, size), GFP_KERNEL);
        if (!range)
            return false;
        range->address = entry->phys_addr;
        range->size = size;
        range->live = memremap(range->address, size, MEMREMAP_WB);
        list_add(&range->link, &ranges);
        if (!range->live)
            return false;
    }
    return true;
}

void uefi_unmap_runtime(void)
{
    struct runtime_range *range, *next;

    list_for_each_entry_safe(range, next, &ranges, link) {
        list_del(&range->link);
        memunmap(range->live);
        kvfree(range);
    }
}

void uefi_save_runtime(void)
{
    struct runtime_range *range;

    list_for_each_entry(range, &ranges, link)
        memcpy(range->copy, range->live, range->size);
}

void uefi_restore_runtime(void)
{
    struct runtime_range *range;

    list_for_each_entry(range, &ranges, link) {
        if (!memcmp(range->live, range->copy, range->size))
            continue;
        memcpy(range->live, range->copy, range->size);
        pr_warn("UEFI's runtime memory at %#llx was changed during sleep, and has been put back\n",
                range->address);
    }
}

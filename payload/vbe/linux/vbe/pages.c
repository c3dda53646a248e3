// SPDX-License-Identifier: GPL-2.0
/* Which pages are volatile, and what becomes of them when the key is gone. */
#include <linux/pagemap.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>

#include <asm/cacheflush.h>

#include "internal.h"
#include "mm/internal.h"

struct vbe_counts vbe_counts;

static const char *const set_names[] = {
    [VBE_REGISTERS] = "registers", [VBE_TTY] = "tty",         [VBE_IPC] = "ipc",
    [VBE_KEYS] = "keys",           [VBE_VOLUMES] = "volumes",
};
static unsigned long plain_sets __ro_after_init;

static int __init parse_plain_sets(char *list)
{
    for (char *name; (name = strsep(&list, ","));) {
        int set = match_string(set_names, ARRAY_SIZE(set_names), name);

        if (set < 0)
            return set;
        plain_sets |= BIT(set);
    }
    return 0;
}
early_param("vbe_plain", parse_plain_sets);

gfp_t vbe_gfp(enum vbe_set set)
{
    return vbe_c_bit && !(plain_sets & BIT(set)) ? __GFP_VOLATILE : 0;
}

gfp_t vbe_task_gfp(enum vbe_set set)
{
    return in_task() && current->vbe ? vbe_gfp(set) : 0;
}

gfp_t vbe_vma_gfp(const struct vm_area_struct *vma)
{
    /* The mappings that exec makes first predate the process's default flags. */
    return vma && (vma->vm_flags | vma->vm_mm->def_flags) & VM_VOLATILE ? __GFP_VOLATILE : 0;
}

/* Caches are not coherent between a frame's two addresses (APM vol. 2, 7.10.6). */
static void flush_old_view(struct page *page, unsigned int order)
{
    clflush_cache_range(page_address(page), PAGE_SIZE << order);
}

void vbe_claim_pages(struct page *page, unsigned int order)
{
    if (WARN_ONCE(!vbe_c_bit, "vbe: __GFP_VOLATILE without SME"))
        return;
    flush_old_view(page, order);
    for (long i = 0; i < 1L << order; i++)
        set_bit(page_to_pfn(page) + i, vbe_volatile_map);
    atomic_long_add(1L << order, &vbe_counts.pages);
    atomic_long_add(1L << order, &vbe_counts.pages_ever);
}

/* The next owner reaches the frame without the C-bit, and finds ciphertext. */
void vbe_release_pages(struct page *page, unsigned int order)
{
    flush_old_view(page, order);
    for (long i = 0; i < 1L << order; i++) {
        clear_bit(page_to_pfn(page) + i, vbe_volatile_map);
        clear_bit(page_to_pfn(page) + i, vbe_lost_map);
    }
    atomic_long_sub(1L << order, &vbe_counts.pages);
}

void vbe_zero_pages(void)
{
    unsigned long pfn;

    for_each_set_bit(pfn, vbe_volatile_map, vbe_frames)
        clear_page(page_address(pfn_to_page(pfn)));
    bitmap_copy(vbe_lost_map, vbe_volatile_map, vbe_frames);
    vbe_counts.pages_lost += atomic_long_read(&vbe_counts.pages);
}

static void drop_if_cached(struct folio *folio)
{
    if (folio_test_swapbacked(folio)) {
        /* Anonymous and shared memory that outlives the failure goes on, as zeros. */
        clear_bit(folio_pfn(folio), vbe_lost_map);
    } else if (folio->mapping && !folio_test_anon(folio)) {
        folio_lock(folio);
        folio_wait_writeback(folio);
        if (folio->mapping)
            truncate_inode_folio(folio->mapping, folio);
        folio_unlock(folio);
    }
}

void vbe_drop_lost_pages(void)
{
    unsigned long pfn;

    for_each_set_bit(pfn, vbe_lost_map, vbe_frames) {
        struct folio *folio = pfn_folio(pfn);

        if (!folio_try_get(folio))
            continue;
        if (vbe_page_lost(&folio->page))
            drop_if_cached(folio);
        folio_put(folio);
    }
}

static int show_counts(struct seq_file *file, void *unused)
{
    seq_printf(file, "pages %ld\npages_ever %ld\n", atomic_long_read(&vbe_counts.pages),
               atomic_long_read(&vbe_counts.pages_ever));
    seq_printf(file, "power_failures %lu\ntasks_removed %lu\npages_lost %lu\n",
               vbe_counts.power_failures, vbe_counts.tasks_removed, vbe_counts.pages_lost);
    return 0;
}

static int __init add_counts(void)
{
    return proc_create_single("vbe", 0400, NULL, show_counts) ? 0 : -ENOMEM;
}
fs_initcall(add_counts);

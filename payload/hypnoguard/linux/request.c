/* Tells the payload what memory there is, which of it to seal, and where it may keep its table. */
#include "module.h"

#include <linux/efi.h>
#include <linux/font.h>
#include <linux/ioport.h>
#include <linux/mm.h>
#include <linux/pci.h>
#include <linux/sort.h>
#include <linux/vmalloc.h>

static struct hg_request request;
static struct selection selection;

/* In a page of its own, which every scope seals. */
static u8 *sealing_key;
#define SEALING_KEY_SIZE sizeof_field(struct hg_arm, sealing_key)

static int add_to_map(struct resource *ram, void *unused)
{
    if (request.map_count == HG_MOST_MAP_RANGES)
        return -E2BIG;
    request.map[request.map_count++] =
        (struct e820_range){ram->start, resource_size(ram), E820_USABLE};
    return 0;
}

/* The kernel's view, not the firmware's: it has the RAM that was added since boot. */
static const char *read_memory_map(void)
{
    /* First, so that the last range stays the highest. */
    request.map[0] = region_clear_work_area();
    request.map_count = 1;
    if (walk_iomem_res_desc(IORES_DESC_NONE, IORESOURCE_SYSTEM_RAM | IORESOURCE_BUSY, 0, U64_MAX,
                            NULL, add_to_map))
        return "the memory map has too many ranges";
    return NULL;
}

static unsigned long pages_up_to_end_of_ram(void)
{
    const struct e820_range *last = &request.map[request.map_count - 1];

    return PFN_UP(last->base + last->size);
}

static const char *find_video_memory(void)
{
    struct pci_dev *card = NULL;

    while ((card = pci_get_base_class(PCI_BASE_CLASS_DISPLAY, card))) {
        for (int bar = 0; bar < PCI_STD_NUM_BARS; bar++) {
            if (!(pci_resource_flags(card, bar) & IORESOURCE_PREFETCH))
                continue;
            if (request.video_count == HG_MOST_VIDEO_RANGES) {
                pci_dev_put(card);
                return "there are too many video memories to wipe";
            }
            request.video[request.video_count++] =
                (struct e820_range){pci_resource_start(card, bar), pci_resource_len(card, bar)};
        }
    }
    return NULL;
}

static int compare_addresses(const void *a, const void *b)
{
    return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

/* Each range and each block can cut one more chunk; a selection, at worst every other page. */
static bool allocate_table(bool selective)
{
    unsigned long pages = get_num_physpages();
    unsigned long chunks = pages / (selective ? 2 : HG_CHUNK_SIZE / PAGE_SIZE) +
                           2 * (HG_MOST_MAP_RANGES + HG_MOST_BLOCKS);

    while (request.block_count <
           min_t(size_t, DIV_ROUND_UP(chunks, HG_CHUNKS_PER_BLOCK), HG_MOST_BLOCKS)) {
        void *block = alloc_pages_exact(HG_BLOCK_BYTES, GFP_KERNEL | __GFP_ZERO);
        if (!block)
            return false;
        request.blocks[request.block_count++] = __pa(block);
    }
    sort(request.blocks, request.block_count, sizeof(u64), compare_addresses, NULL);
    return true;
}

const char *request_create(const struct hg_settings *settings, const u8 *key)
{
    bool selective = settings->scope != HG_SCOPE_MEMORY;
    const char *failure = read_memory_map() ?: find_video_memory();

    if (failure)
        return failure;
    if (selective) {
        selection.pages = pages_up_to_end_of_ram();
        selection.bits = vzalloc(bitmap_size(selection.pages));
    }
    sealing_key = (u8 *)get_zeroed_page(GFP_KERNEL);
    if (!sealing_key || (selective && !selection.bits) || !allocate_table(selective) ||
        !uefi_map_runtime())
        return "out of memory";
    memcpy(sealing_key, key, SEALING_KEY_SIZE);
    if (efi_enabled(EFI_BOOT)) {
        request.acpi_pointer = uefi_acpi_pointer();
        request.font = font_vga_8x16.data;
    }
    request.cipher = settings->cipher;
    request.sealing_key = sealing_key;
    request.selected = (const u64 *)selection.bits;
    request.selected_bits = selection.pages;
    return NULL;
}

void request_destroy(void)
{
    for (size_t i = 0; i < request.block_count; i++)
        free_pages_exact(__va(request.blocks[i]), HG_BLOCK_BYTES);
    if (sealing_key)
        memzero_explicit(sealing_key, SEALING_KEY_SIZE);
    free_page((unsigned long)sealing_key);
    vfree(selection.bits);
    uefi_unmap_runtime();
    sealing_key = NULL;
    selection = (struct selection){};
    memset(&request, 0, sizeof(request));
}

const char *request_for_sleep(const struct hg_settings *settings, const struct hg_request **result)
{
    const char *failure = read_memory_map();

    *result = &request;
    if (failure || settings->scope == HG_SCOPE_MEMORY)
        return failure;
    if (pages_up_to_end_of_ram() > selection.pages)
        return "RAM has been added; arm again";
    bitmap_zero(selection.bits, selection.pages);
    select_kernel_memory(&selection, sealing_key, SEALING_KEY_SIZE);
    pages_select(&selection);
    if (settings->scope == HG_SCOPE_PROCESSES)
        select_processes(&selection, settings);
    return NULL;
}

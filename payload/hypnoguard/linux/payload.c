/* Puts the payload in its region, and calls it there. */
#include "module.h"

#include <asm/fpu/api.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/uaccess.h>

#include "firmware/platform/physical.h"
#include "payload/hypnoguard/layout.h"

#define DIRECTORY_TABLES (PHYSICAL_LIMIT / P4D_SIZE)
#define TABLES_SIZE      ((1 + DIRECTORY_TABLES) * PAGE_SIZE)

static struct hg_image_header *image;

/* A top-level table, then those that map physical memory one to one in its lower half. */
static u64 *tables;

static bool make_tables(void)
{
    tables = alloc_pages_exact(TABLES_SIZE, GFP_KERNEL | __GFP_ZERO);
    if (!tables)
        return false;
    for (size_t i = 0; i < DIRECTORY_TABLES; i++)
        tables[i] = (__pa(tables) + (1 + i) * PAGE_SIZE) | _PAGE_PRESENT | _PAGE_RW;
    for (size_t i = 0; i < PHYSICAL_LIMIT / PUD_SIZE; i++)
        tables[PTRS_PER_PGD + i] = i * PUD_SIZE | _PAGE_PRESENT | _PAGE_RW | _PAGE_PSE;
    return true;
}

const char *payload_load(const void __user *source, size_t size)
{
    const char *failure = region_claim();

    if (failure)
        return failure;
    if (pgtable_l5_enabled())
        return "the payload cannot run under five-level paging; boot with no5lvl";
    if (!boot_cpu_has(X86_FEATURE_GBPAGES))
        return "the processor has no 1 GiB pages";
    if (size > HG_REGION_SIZE)
        return "the payload is larger than its region";

    image = memremap(HG_BASE, HG_REGION_SIZE, MEMREMAP_WB);
    if (!image || !make_tables())
        return "out of memory";
    /* Neither is ever sealed, and either may hold what a boot loader or Linux left there. */
    memset(__va(HG_LOW_BASE), 0, HG_LOW_SIZE);
    memset(image, 0, HG_REGION_SIZE);
    if (copy_from_user(image, source, size) || image->magic != HG_IMAGE_MAGIC ||
        image->size != size)
        return "the payload file is not a whole Hypnoguard image";
    if (image->interface != HG_INTERFACE)
        return "the payload is for another version of the module; reboot, and re-enrol";
    return NULL;
}

void payload_unload(void)
{
    if (image)
        memunmap(image);
    if (tables)
        free_pages_exact(tables, TABLES_SIZE);
    image = NULL;
    tables = NULL;
}

/* Returns the CR3 to go back to. */
static unsigned long map_payload(void)
{
    const u64 *current_tables = __va(read_cr3_pa());
    unsigned long previous = __read_cr3();

    memcpy(tables + KERNEL_PGD_BOUNDARY, current_tables + KERNEL_PGD_BOUNDARY,
           KERNEL_PGD_PTRS * sizeof(u64));
    write_cr3(__pa(tables) | (previous & CR3_PCID_MASK));
    return previous;
}

#define ENTRY_POINT(name) ((typeof(hg_##name) *)(unsigned long)image->name)

const char *payload_prepare(const struct hg_request *request)
{
    static char reason[HG_REASON_SIZE];

    kernel_fpu_begin();
    unsigned long previous = map_payload();
    const char *refusal = ENTRY_POINT(prepare)(request);
    if (refusal)
        strscpy(reason, refusal, sizeof(reason));
    write_cr3(previous);
    kernel_fpu_end();
    return refusal ? reason : NULL;
}

void payload_abandon(void)
{
    unsigned long previous = map_payload();

    ENTRY_POINT(abandon)();
    write_cr3(previous);
}

void payload_sleep(u32 pm1a_value, u32 pm1b_value)
{
    map_payload();
    ENTRY_POINT(sleep)(pm1a_value, pm1b_value);
    BUG();
}

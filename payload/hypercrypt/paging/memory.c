#include "payload/hypercrypt/paging/memory.h"

#include "firmware/boot/multiboot.h"
#include "firmware/lib/string.h"
#include "firmware/platform/physical.h"
#include "payload/hypercrypt/boot.h"

#define ENTRY_BITS     9
#define PAGE_BITS      12
#define ROOT_SHIFT     39
#define LOW_LIMIT      (1ull << 32)
#define DEVICE_TABLES  64
#define MOST_FORBIDDEN 64

static struct span forbidden[MOST_FORBIDDEN];
static const void *stand_ins[MOST_FORBIDDEN];
static size_t forbidden_count;
static uint64_t (*tables)[PTE_ENTRIES];
static size_t tables_used, table_count;

static bool next_usable(struct e820_range *run)
{
    return e820_next_usable(boot.map, boot.ranges, run->base + run->size, run);
}

void *memory_take(uint64_t size)
{
    struct span *arena = &hypercrypt_status.arena;
    uint64_t floor = boot.initramfs.base + boot.initramfs.size;

    if (!arena->base)
        for (struct e820_range run = {0}; next_usable(&run);)
            if (run.base < floor && run.base + run.size <= LOW_LIMIT)
                arena->base = run.base + run.size;
    size = PAGES(size) * PAGE_SIZE;
    if (floor + size > arena->base)
        refuse("the window, its tables and the trace need # more MiB of RAM",
               ((floor + size - arena->base) >> 20) + 1);
    arena->base -= size;
    arena->size += size;
    return memset((void *)arena->base, 0, size);
}

void memory_forbid(struct span range)
{
    if (forbidden_count == MOST_FORBIDDEN)
        refuse("there are over # ranges to keep from the guest", MOST_FORBIDDEN);
    forbidden[forbidden_count++] = range;
}

void memory_show(uint64_t page, const void *shown)
{
    memory_forbid((struct span){page, PAGE_SIZE});
    stand_ins[forbidden_count - 1] = shown;
}

uint64_t memory_pages(void)
{
    uint64_t end = 0;

    for (struct e820_range run = {0}; next_usable(&run);)
        end = run.base + run.size;
    return end / PAGE_SIZE;
}

static uint64_t *walk(uint64_t address, bool build)
{
    uint64_t *table = tables[0];

    if (address >= PHYSICAL_LIMIT)
        return NULL;
    for (unsigned shift = ROOT_SHIFT; shift > PAGE_BITS; shift -= ENTRY_BITS) {
        uint64_t *entry = &table[(address >> shift) % PTE_ENTRIES];
        if (!*entry && (!build || tables_used == table_count))
            return NULL;
        if (!*entry)
            *entry = (uintptr_t)tables[tables_used++] | PTE_OPEN | PTE_ACCESSED;
        table = (uint64_t *)(*entry & PTE_ADDRESS);
    }
    return &table[(address >> PAGE_BITS) % PTE_ENTRIES];
}

static void keep(struct span range)
{
    memory_forbid(range);
    boot_add_range((struct e820_range){range.base, range.size, E820_RESERVED});
}

void memory_divide(bool mapped)
{
    table_count = memory_pages() / (PTE_ENTRIES - 1) + DEVICE_TABLES;
    tables = memory_take(table_count * PAGE_SIZE);
    tables_used = 1;
    keep((struct span){(uintptr_t)multiboot_start, multiboot_end - multiboot_start});
    keep(hypercrypt_status.arena);

    for (struct e820_range run = {0}; next_usable(&run);)
        for (uint64_t page = run.base; page < run.base + run.size; page += PAGE_SIZE)
            *walk(page, true) = PTE_RAM | (mapped ? page | PTE_OPEN : 0);
    for (size_t i = 0; i < forbidden_count; i++)
        if (stand_ins[i])
            *walk(forbidden[i].base, true) = (uintptr_t)stand_ins[i] | PTE_PRESENT | PTE_USER;
}

uintptr_t memory_nested_root(void)
{
    return (uintptr_t)tables[0];
}

uint64_t *memory_entry(uint64_t address)
{
    uint64_t *entry = walk(address, false);

    return entry && *entry & PTE_RAM ? entry : NULL;
}

bool memory_pass_through(uint64_t address)
{
    uint64_t page = address & PTE_ADDRESS;

    for (size_t i = 0; i < forbidden_count; i++)
        if (ranges_overlap(page, PAGE_SIZE, forbidden[i].base, forbidden[i].size))
            return false;
    uint64_t *entry = walk(page, true);
    if (entry)
        *entry = page | PTE_OPEN;
    return entry;
}

void memory_copy(void *to, const void *from, size_t size)
{
    size_t words = size / 8;

    __asm__ volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
    memcpy(to, from, size % 8);
}

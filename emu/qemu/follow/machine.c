/* Following in a whole machine: from addresses to RAM, and what devices do to it.
 *
 * The first half of the cells is QEMU's RAM blocks, with the main RAM first. The second half is the
 * main RAM again, as it is seen through memory encryption.
 */
#include "engine.h"

#include "exec/cpu_ldst.h"
#include "exec/exec-all.h"
#include "exec/ramblock.h"
#include "exec/tlb-common.h"
#include "hw/i386/amd_sme.h"
#include "hw/i386/x86.h"
#include "system/system.h"
#include "writers.h"

#define WORD 8

static uint8_t *ram;
static uint64_t ram_size;

static void find_ram(Notifier *notifier, void *data)
{
    MemoryRegion *region = current_machine->ram;

    g_assert(memory_region_get_ram_addr(region) == 0);
    ram = memory_region_get_ram_ptr(region);
    ram_size = memory_region_size(region);
    g_assert(ram_size <= follow_cells.count / 2);
}

void *follow_map_area(const char *path, void *after_shared, size_t size)
{
    static Notifier built = {.notify = find_ram};

    qemu_add_machine_init_done_notifier(&built);
    memset(((struct area *)after_shared)->unfinished, 0, sizeof_field(struct area, unfinished));
    return after_shared;
}

void follow_stop(unsigned routine)
{
    g_assert_not_reached();
}

static uint64_t cell_at(uint64_t physical)
{
    X86MachineState *machine = X86_MACHINE(current_machine);
    uint64_t view = amd_sme_encrypts(physical) ? follow_cells.count / 2 : 0;

    physical &= ~BIT_ULL(AMD_SME_C_BIT);
    if (physical < machine->below_4g_mem_size)
        return view + physical;
    physical -= machine->above_4g_mem_start;
    return physical < machine->above_4g_mem_size ? view + machine->below_4g_mem_size + physical
                                                 : NO_CELL;
}

struct page {
    uint64_t cell, physical;
    void *host;
};

static struct page translate(CPUX86State *env, uint64_t address)
{
    struct page page = {.cell = NO_CELL};
    CPUTLBEntryFull *entry;
    int mmu = state_of(env)->mmu ? state_of(env)->mmu - 1 : cpu_mmu_index(env_cpu(env), false);

    if (probe_access_full_mmu(env, address, 0, MMU_DATA_LOAD, mmu, &page.host, &entry) &
        TLB_INVALID_MASK)
        return page;
    page.physical = entry->phys_addr | address % PAGE;
    if (amd_sme_encrypts(page.physical))
        page.cell = cell_at(page.physical);
    else if (page.host && entry->xlat_section + address < follow_cells.count / 2)
        page.cell = entry->xlat_section + address;
    return page;
}

uint64_t follow_cell(CPUX86State *env, uint64_t address)
{
    return translate(env, address).cell;
}

bool follow_peek(CPUX86State *env, uint64_t address, void *data, size_t size)
{
    struct page page = translate(env, address);

    if (page.host)
        memcpy(data, page.host, size);
    else if (page.cell != NO_CELL)
        amd_sme_load(env_cpu(env), page.physical, data, size);
    return page.cell != NO_CELL;
}

/* The access has just been made, so the TLB almost always has its page. Gives `ram_size` or more if
 * it has not, or if the access is not within one page of the main RAM.
 */
static inline uint64_t quick_cell(CPUX86State *env, uint64_t address, uint64_t mmu, unsigned size)
{
    CPUTLBDescFast *tlb = &env_cpu(env)->neg.tlb.f[mmu];
    CPUTLBEntry *entry = &tlb->table[address / PAGE & tlb->mask >> CPU_TLB_ENTRY_BITS];
    uint64_t page = entry->addr_read & (-PAGE | TLB_INVALID_MASK | TLB_MMIO);

    return page == ((address + size - 1) & -PAGE) ? address + entry->addend - (uintptr_t)ram
                                                  : NO_CELL;
}

static __attribute__((noinline)) uint64_t load_slowly(CPUX86State *env, uint64_t address,
                                                      uint64_t mmu, unsigned size)
{
    uint64_t marks = 0;

    state_of(env)->mmu = mmu + 1;
    follow_get(env, address, (uint8_t *)&marks, size);
    state_of(env)->mmu = 0;
    return marks;
}

static inline uint64_t load(CPUX86State *env, uint64_t address, uint64_t mmu, unsigned size)
{
    uint64_t cell = quick_cell(env, address, mmu, size);

    if (unlikely(cell >= ram_size))
        return load_slowly(env, address, mmu, size);
    if (likely(!follow_cells.page_flags[cell / PAGE]))
        return 0;
    uint64_t marks = ldn_he_p(follow_cells.marks + cell, size);
    if (marks)
        state_of(env)->last_loaded = cell;
    return marks;
}

/* A store has completed a word that is expected. It ends at `address`, and more of the value may
 * lie before it.
 */
static __attribute__((noinline)) void search_around(CPUX86State *env, uint64_t address,
                                                    uint64_t mmu, uint64_t site)
{
    struct arrival by = {env, site, ENTRY_STORE};
    uint64_t start = address - 2 * WORD, page = (address - 1) & -PAGE;
    uint8_t byte;

    state_of(env)->mmu = mmu + 1;
    if (start < page && !follow_peek(env, start, &byte, 1))
        start = page;
    follow_search(&by, start, address - start);
    state_of(env)->mmu = 0;
}

static inline bool expected(uint64_t word)
{
    return follow_shared->filter[hash(word, FILTER_BITS)] & FILTER_STORED && word;
}

/* The word that ends with a store. A load that is wider than a recent store waits for it. */
static inline uint64_t word_ending(const uint8_t *end, unsigned size)
{
    if (size != 4)
        return ldq_he_p(end - WORD);
    const volatile uint32_t *halves = (const volatile uint32_t *)(end - WORD);
    return halves[0] | (uint64_t)halves[1] << 32;
}

static __attribute__((noinline)) void store_slowly(CPUX86State *env, uint64_t address, uint64_t mmu,
                                                   uint64_t marks, uint64_t site, unsigned size)
{
    uint64_t word;

    state_of(env)->mmu = mmu + 1;
    state_of(env)->site = site;
    follow_put(env, address, (uint8_t *)&marks, size);
    if (follow_shared->expecting && follow_read(env, address + size - WORD, &word, WORD) &&
        expected(word))
        search_around(env, address + size, mmu, site);
    state_of(env)->mmu = 0;
}

static inline QEMU_ALWAYS_INLINE void store(CPUX86State *env, uint64_t address, uint64_t mmu,
                                            uint64_t marks, uint64_t site, unsigned size)
{
    uint64_t cell = quick_cell(env, address, mmu, size);

    if (unlikely(cell >= ram_size || cell % PAGE + size < WORD ||
                 expected(word_ending(ram + cell + size, size))))
        return store_slowly(env, address, mmu, marks, site, size);
    if (!marks && !follow_cells.page_flags[cell / PAGE])
        return;
    stn_he_p(follow_cells.marks + cell, size, marks);
    if (marks)
        note_store(env, cell, size, site, marks);
}

#define ACCESSES(size)                                                                             \
    static HOT uint64_t load_##size(CPUX86State *env, uint64_t address, uint64_t mmu)              \
    {                                                                                              \
        return load(env, address, mmu, size);                                                      \
    }                                                                                              \
    static HOT void store_##size(CPUX86State *env, uint64_t address, uint64_t mmu, uint64_t marks, \
                                 uint64_t site)                                                    \
    {                                                                                              \
        store(env, address, mmu, marks, site, size);                                               \
    }
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
void *const follow_loads[] = {load_1, load_2, load_4, load_8};
void *const follow_stores[] = {store_1, store_2, store_4, store_8};

/* What helpers store, such as an interrupt's frame, is unmarked unless their rule then marks it. */
void follow_helper_stored(CPUState *cpu, uint64_t address, MemOpIdx access)
{
    CPUX86State *env = cpu_env(cpu);
    uint64_t outer = state_of(env)->mmu; /* This may be a walk of the page tables, for us. */

    state_of(env)->mmu = get_mmuidx(access) + 1;
    follow_put(env, address, NULL, memop_size(get_memop(access)));
    state_of(env)->mmu = outer;
}

void follow_device_wrote(uint64_t offset, uint64_t size)
{
    if (!follow_shared || offset + size > follow_cells.count / 2)
        return;
    follow_clear_cells(offset, size);
    if (offset + size <= ram_size)
        follow_search_cells(&(struct arrival){.entry = ENTRY_DMA}, offset, ram + offset, size);
}

void follow_device_reads(uint64_t offset, uint64_t size)
{
    if (following() && offset + size <= ram_size)
        follow_remember(offset, ram + offset, size);
}

/* SVM and SMM keep registers in memory, by physical address. */
void follow_register_saved(CPUState *cpu, int number, uint64_t physical)
{
    CPUX86State *env = cpu_env(cpu);
    uint64_t marks = state_of(env)->marks.regs[number];
    uint64_t cell = following() ? cell_at(physical) : NO_CELL;

    if (cell == NO_CELL)
        return;
    stq_he_p(follow_cells.marks + cell, marks);
    if (marks)
        follow_note_writer(cell, WORD, follow_writer(env, 0, fold(marks), ENTRY_NONE));
}

void follow_register_restored(CPUState *cpu, int number, uint64_t physical)
{
    uint64_t cell = following() && number != R_ESP ? cell_at(physical) : NO_CELL;

    if (cell != NO_CELL)
        state_of(cpu_env(cpu))->marks.regs[number] = ldq_he_p(follow_cells.marks + cell);
}

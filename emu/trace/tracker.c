/*
 * A copy is recognised by value: plain stores, one beside the other, of what was just loaded from
 * encrypted memory. Accesses to the running function's own frame are left out, since on an
 * encrypted stack every function makes them.
 */
#include "tracker.h"

#include <stdlib.h>

#define REMEMBERED  32 /* words: as many as an unrolled copy keeps in registers */
#define SHORTEST    16 /* bytes; a single word is most often a pointer */
#define NEAR        64
#define FRAME_REACH 512

struct cpu {
    _Alignas(64) uint64_t loaded[REMEMBERED]; /* 0 once used */
    unsigned next, unused;
    uint64_t stack;
    uint64_t run_at, run_size;
};

static struct shared *shared;
static struct cpu *cpus;

void tracker_start(struct shared *memory, unsigned cpu_count)
{
    shared = memory;
    cpus = g_aligned_alloc0(cpu_count, sizeof(*cpus), _Alignof(struct cpu));
}

void tracker_note_stack(unsigned cpu, uint64_t address)
{
    cpus[cpu].stack = address;
}

static struct tally *tally_of(writer by)
{
    return &shared->tallies[by ? intern(shared->tally_keys, TALLY_BITS, by) : 0];
}

static void add(uint64_t *count, uint64_t more)
{
    __atomic_fetch_add(count, more, __ATOMIC_RELAXED);
}

static void remember(struct cpu *cpu, uint64_t word)
{
    if (word >= KERNEL) /* or every list that links to a stack would count */
        return;
    uint64_t *slot = &cpu->loaded[cpu->next++ % REMEMBERED];
    cpu->unused += !!word - !!*slot;
    *slot = word;
}

/* One load accounts for one store at most. */
static bool was_loaded(struct cpu *cpu, uint64_t word)
{
    for (int index = 0; word && index < REMEMBERED; index++) {
        if (cpu->loaded[index] == word) {
            cpu->loaded[index] = 0;
            cpu->unused--;
            return true;
        }
    }
    return false;
}

static void note_copied(struct cpu *cpu, uint64_t address, unsigned size, writer by)
{
    bool goes_on = address != cpu->run_at && llabs((int64_t)(address - cpu->run_at)) <= NEAR;
    uint64_t before = goes_on ? cpu->run_size : 0;
    cpu->run_at = address;
    cpu->run_size = before + size;
    if (cpu->run_size >= SHORTEST)
        add(&tally_of(by)->copied, before < SHORTEST ? cpu->run_size : size);
}

static int words_of(qemu_plugin_meminfo_t info, uint64_t words[2])
{
    qemu_plugin_mem_value value = qemu_plugin_mem_get_value(info);
    switch (value.type) {
    case QEMU_PLUGIN_MEM_VALUE_U8:
        words[0] = value.data.u8;
        return 1;
    case QEMU_PLUGIN_MEM_VALUE_U16:
        words[0] = value.data.u16;
        return 1;
    case QEMU_PLUGIN_MEM_VALUE_U32:
        words[0] = value.data.u32;
        return 1;
    case QEMU_PLUGIN_MEM_VALUE_U64:
        words[0] = value.data.u64;
        return 1;
    default:
        words[0] = value.data.u128.low;
        words[1] = value.data.u128.high;
        return 2;
    }
}

void tracker_note_access(unsigned index, qemu_plugin_meminfo_t info, uint64_t address,
                         bool encrypted, writer by)
{
    struct cpu *cpu = &cpus[index];
    bool stores = qemu_plugin_mem_is_store(info);
    if (!encrypted && !(stores && cpu->unused))
        return;
    if (encrypted && llabs((int64_t)(address - cpu->stack)) <= FRAME_REACH)
        return;

    uint64_t words[2];
    int count = words_of(info, words);
    if (encrypted) {
        /* The kernel is counted by instruction, without callers, and programs all together. */
        bool in_kernel = shared->sites[by >> 32].address >= KERNEL;
        struct tally *tally = tally_of(in_kernel ? by >> 32 << 32 : 0);
        add(stores ? &tally->stores : &tally->loads, 1);
    }
    unsigned size = (1 << qemu_plugin_mem_size_shift(info)) / count;
    for (int at = 0; at < count; at++) {
        if (!stores)
            remember(cpu, words[at]);
        else if (was_loaded(cpu, words[at]) && !encrypted)
            note_copied(cpu, address + at * size, size, by);
    }
}

/* A QEMU plugin that knows which instruction, under which calls, made every store to RAM.
 *
 * A call is a store of its return address, so the last writer of a stack slot tells a return which
 * chain it goes back to. That follows task switches and needs no frame pointers or unwind tables.
 */
#include <fcntl.h>
#include <qemu-plugin.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "copies.h"
#include "lines.h"
#include "tracker.h"

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

#define PAGE_SIZE 4096
#define HIGH_RAM  (1ull << 32)
#define WORD      8

/* APM vol. 3, appendix A. In a group, bits 5 to 3 of the next byte choose the instruction. */
#define OP_CALL     0xe8
#define OP_RET      0xc3
#define OP_RET_POP  0xc2
#define OP_GROUP_5  0xff
#define OP_ESCAPE   0x0f
#define OP_GROUP_7  0x01
#define CALL_OR_GDT 2
#define PREFIXES    "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3"
#define REX         0x40
/* How glibc's _start begins: xor %ebp, %ebp; mov %rdx, %r9. */
#define PROGRAM_START "\x31\xed\x49\x89\xd1"

struct cpu {
    _Alignas(64) uint32_t chain; /* a cache line each */
};

static struct shared *shared;
static struct cpu *cpus;
static bool is_call[1 << SITE_BITS], is_non_temporal[1 << SITE_BITS];
static size_t ram_size, low_ram_size;
static uint64_t c_bit; /* 0 on a machine without memory encryption */

static bool is_encrypted(qemu_plugin_meminfo_t info, uint64_t address)
{
    struct qemu_plugin_hwaddr *place = qemu_plugin_get_hwaddr(info, address);
    return place && qemu_plugin_hwaddr_phys_addr(place) & c_bit;
}

size_t ram_offset_of(uint64_t physical)
{
    if (physical < low_ram_size)
        return physical;
    return physical - HIGH_RAM < ram_size - low_ram_size ? physical - HIGH_RAM + low_ram_size
                                                         : NOT_RAM;
}

static size_t ram_offset(qemu_plugin_meminfo_t info, uint64_t address)
{
    struct qemu_plugin_hwaddr *place = qemu_plugin_get_hwaddr(info, address);
    if (!place)
        return NOT_RAM;
    uint64_t physical = qemu_plugin_hwaddr_phys_addr(place);
    /* To QEMU, encrypted RAM is a device. */
    if (qemu_plugin_hwaddr_is_io(place) && !(physical & c_bit))
        return NOT_RAM;
    return ram_offset_of(physical & ~c_bit);
}

static writer writer_at(unsigned cpu, void *site)
{
    return (uintptr_t)site << 32 | cpus[cpu].chain;
}

static void on_store(unsigned cpu, qemu_plugin_meminfo_t info, uint64_t address, void *site)
{
    if (shared->stopped)
        return;
    writer by = writer_at(cpu, site);
    for (size_t left = 1 << qemu_plugin_mem_size_shift(info), size; left; left -= size) {
        size = MIN(left, PAGE_SIZE - address % PAGE_SIZE);
        size_t at = ram_offset(info, address);
        address += size;
        if (at == NOT_RAM)
            continue;
        for (size_t word = at / WORD; word <= (at + size - 1) / WORD; word++)
            shared->last_writers[word] = by;
        copies_note_store(at, size, by);
        lines_note_store(at, size, is_non_temporal[(uintptr_t)site]);
    }
}

static void on_access(unsigned cpu, qemu_plugin_meminfo_t info, uint64_t address, void *site)
{
    if (!shared->stopped)
        tracker_note_access(cpu, info, address, is_encrypted(info, address), writer_at(cpu, site));
}

static void on_call(unsigned cpu, qemu_plugin_meminfo_t info, uint64_t address, void *site)
{
    if (shared->stopped)
        return;
    on_store(cpu, info, address, site);
    tracker_note_stack(cpu, address);
    cpus[cpu].chain = intern(shared->calls, CALL_BITS, writer_at(cpu, site));
}

static void on_return(unsigned cpu, qemu_plugin_meminfo_t info, uint64_t address,
                      G_GNUC_UNUSED void *site)
{
    size_t at = shared->stopped ? NOT_RAM : ram_offset(info, address);
    if (at == NOT_RAM)
        return;
    writer pusher = shared->last_writers[at / WORD];
    tracker_note_stack(cpu, address);
    /* The kernel copies a program's stack at a fault, and that tells nothing of its callers. */
    if (address < KERNEL && shared->sites[pusher >> 32].address >= KERNEL)
        pusher = 0;
    /* If no call wrote the address, the callee moved or replaced it, as a retpoline does. */
    if (!is_call[pusher >> 32])
        pusher = shared->calls[(uint32_t)pusher];
    cpus[cpu].chain = (uint32_t)pusher;
}

/* Code that loads a GDT, and a new program, were not called by what ran before. */
static void on_takeover(unsigned cpu, G_GNUC_UNUSED void *unused)
{
    cpus[cpu].chain = 0;
}

static void *site_of(const struct qemu_plugin_insn *instruction)
{
    struct site site = {.address = qemu_plugin_insn_vaddr(instruction)};
    const uint8_t *code = qemu_plugin_insn_haddr(instruction);
    if (code)
        memcpy(site.code, code - (uintptr_t)code % CODE_LINE, CODE_LINE);
    /* Different programs have different code at one address. */
    uint64_t key = site.address;
    for (int at = 0; at < CODE_LINE; at++)
        key = key * 0x100000001b3 + site.code[at];
    uintptr_t index = intern(shared->site_keys, SITE_BITS, key);
    if (index)
        shared->sites[index] = site;
    return (void *)index;
}

static bool starts_a_program(const struct qemu_plugin_insn *instruction)
{
    const uint8_t *code = qemu_plugin_insn_haddr(instruction);
    size_t size = sizeof(PROGRAM_START) - 1;
    return code && (uintptr_t)code % PAGE_SIZE <= PAGE_SIZE - size &&
           !memcmp(code, PROGRAM_START, size);
}

static void instrument(struct qemu_plugin_insn *instruction)
{
    uint8_t bytes[20] = {0}, *op = bytes;
    qemu_plugin_insn_data(instruction, bytes, qemu_plugin_insn_size(instruction));
    while ((*op && strchr(PREFIXES, *op)) || (*op & 0xf0) == REX)
        op++;
    lines_instrument(instruction, op, op > bytes && (op[-1] & 0xf0) == REX ? op[-1] : 0);

    bool loads_gdt = op[0] == OP_ESCAPE && op[1] == OP_GROUP_7 && (op[2] >> 3 & 7) == CALL_OR_GDT &&
                     op[2] >> 6 != 3;
    if (op[0] == OP_RET || op[0] == OP_RET_POP) {
        qemu_plugin_register_vcpu_mem_cb(instruction, on_return, QEMU_PLUGIN_CB_NO_REGS,
                                         QEMU_PLUGIN_MEM_R, NULL);
    } else if (loads_gdt || starts_a_program(instruction)) {
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_takeover, QEMU_PLUGIN_CB_NO_REGS,
                                               NULL);
    } else {
        bool calls = op[0] == OP_CALL || (op[0] == OP_GROUP_5 && (op[1] >> 3 & 7) == CALL_OR_GDT);
        void *site = site_of(instruction);
        is_call[(uintptr_t)site] = calls;
        is_non_temporal[(uintptr_t)site] = lines_is_non_temporal(op);
        qemu_plugin_register_vcpu_mem_cb(instruction, calls ? on_call : on_store,
                                         QEMU_PLUGIN_CB_NO_REGS, QEMU_PLUGIN_MEM_W, site);
        if (c_bit && !calls)
            qemu_plugin_register_vcpu_mem_cb(instruction, on_access, QEMU_PLUGIN_CB_NO_REGS,
                                             QEMU_PLUGIN_MEM_RW, site);
    }
}

static void on_translation(G_GNUC_UNUSED qemu_plugin_id_t id, struct qemu_plugin_tb *block)
{
    for (size_t index = 0; !shared->stopped && index < qemu_plugin_tb_n_insns(block); index++)
        instrument(qemu_plugin_tb_get_insn(block, index));
}

static const char *argument(char **arguments, int count, const char *name)
{
    for (int index = 0; index < count; index++)
        if (g_str_has_prefix(arguments[index], name))
            return arguments[index] + strlen(name);
    g_error("the trace plugin needs %s", name);
}

static void *map(const char *path, size_t *size)
{
    int file = open(path, O_RDWR);
    *size = lseek(file, 0, SEEK_END);
    void *memory = *size ? mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : NULL;
    if (memory == MAP_FAILED)
        g_error("the trace plugin cannot map %s", path);
    close(file);
    return memory;
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info, int count,
                                           char **arguments)
{
    size_t shared_size, patterns_size;
    shared = map(argument(arguments, count, "shared="), &shared_size);
    const uint8_t *patterns = map(argument(arguments, count, "patterns="), &patterns_size);
    const uint8_t *ram = map(argument(arguments, count, "ram="), &ram_size);
    low_ram_size = strtoull(argument(arguments, count, "low-ram="), NULL, 0);
    c_bit = strtoull(argument(arguments, count, "c-bit="), NULL, 0);
    if (shared_size != sizeof(*shared) + ram_size + ram_size / CACHE_LINE * sizeof(struct line))
        g_error("the trace plugin and the harness disagree on their layout");

    cpus = g_aligned_alloc0(info->system.max_vcpus, sizeof(*cpus), sizeof(*cpus));
    copies_start(shared, ram, ram_size, patterns, patterns_size);
    lines_start(shared, ram, ram_size);
    tracker_start(shared, info->system.max_vcpus);
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    return 0;
}

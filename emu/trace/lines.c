#include "lines.h"

#include <emmintrin.h>
#include <string.h>

/* APM vol. 3, appendix A, and section 1.4 for the ModRM and SIB bytes. */
#define OP_ESCAPE   0x0f
#define OP_WBINVD   0x09
#define OP_GROUP_15 0xae
#define CLWB        6
#define CLFLUSH     7 /* and CLFLUSHOPT */
#define VEX_2       0xc5
#define VEX_3       0xc4
#define MOVNT       "\x2b\xc3\xe7" /* MOVNTPS, MOVNTI, MOVNTDQ */
#define REX_B       1
#define REX_X       2
#define WITH_SIB    4
#define NO_BASE     5

/* APM vol. 2, 5.3. Bit 47 is our machines' C-bit. */
#define CR0_PAGING (1u << 31)
#define PRESENT    1
#define LARGE      0x80
#define FRAME      0x00007ffffffff000

#define REAL_MODE_END (1 << 20)

enum {
    NONE = -1,
    CR0 = 16,
    CR3,
    REGISTERS
};

struct operand {
    int base, index, scale;
    uint64_t displacement;
};

static struct shared *shared;
static const uint8_t *ram;
static size_t ram_size;
static struct line *lines;

void lines_start(struct shared *memory, const uint8_t *guest_ram, size_t size)
{
    shared = memory;
    ram = guest_ram;
    ram_size = size;
    lines = (struct line *)&shared->last_writers[size / sizeof(writer)];
}

static uint64_t bytes_in_use(size_t line)
{
    const __m128i *parts = (const __m128i *)(ram + line * CACHE_LINE);
    uint64_t zeros = 0;
    for (int part = 0; part < CACHE_LINE / 16; part++)
        zeros |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(parts[part], _mm_setzero_si128()))
                 << 16 * part;
    return ~zeros;
}

static void write_back(size_t line)
{
    lines[line] = (struct line){bytes_in_use(line), MIN(shared->event_count, MAX_EVENTS), false};
}

void lines_note_store(size_t at, size_t size, bool past_the_cache)
{
    for (size_t line = at / CACHE_LINE; line <= (at + size - 1) / CACHE_LINE; line++) {
        lines[line].held |= bytes_in_use(line);
        lines[line].dirty = true;
        if (past_the_cache)
            write_back(line);
    }
}

static uint64_t read_register(int number)
{
    static const char *const names[REGISTERS] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp",
                                                 "rsi", "rdi", "r8",  "r9",  "r10", "r11",
                                                 "r12", "r13", "r14", "r15", "cr0", "cr3"};
    static __thread GArray *known;
    static __thread GByteArray *bytes;
    if (!known) {
        known = qemu_plugin_get_registers();
        bytes = g_byte_array_new();
    }
    uint64_t value = 0;
    for (guint index = 0; number != NONE && index < known->len; index++) {
        qemu_plugin_reg_descriptor *each = &g_array_index(known, qemu_plugin_reg_descriptor, index);
        if (!strcmp(each->name, names[number])) {
            qemu_plugin_read_register(each->handle, g_byte_array_set_size(bytes, 0));
            memcpy(&value, bytes->data, MIN(bytes->len, sizeof value));
            break;
        }
    }
    return value;
}

/* QEMU takes a flush for a NOP, and so does not translate its address. */
static size_t translate(uint64_t address)
{
    if (!(read_register(CR0) & CR0_PAGING))
        return ram_offset_of(address);
    uint64_t entry = read_register(CR3);
    for (int shift = 39;; shift -= 9) {
        size_t table = ram_offset_of(entry & FRAME);
        if (table == NOT_RAM)
            return NOT_RAM;
        memcpy(&entry, ram + table + (address >> shift & 511) * sizeof entry, sizeof entry);
        if (!(entry & PRESENT))
            return NOT_RAM;
        uint64_t within = (1ull << shift) - 1;
        if (shift == 12 || entry & LARGE)
            return ram_offset_of((entry & FRAME & ~within) | (address & within));
    }
}

static void on_flush(G_GNUC_UNUSED unsigned cpu, void *data)
{
    const struct operand *operand = data;
    if (shared->stopped)
        return;
    size_t at = translate(operand->displacement + read_register(operand->base) +
                          (read_register(operand->index) << operand->scale));
    if (at != NOT_RAM)
        write_back(at / CACHE_LINE);
}

static void on_flush_of_all(G_GNUC_UNUSED unsigned cpu, G_GNUC_UNUSED void *data)
{
    for (size_t line = 0; !shared->stopped && line < ram_size / CACHE_LINE; line++)
        if (lines[line].dirty)
            write_back(line);
}

static struct operand *decode(const uint8_t *modrm, uint8_t rex, uint64_t next_instruction)
{
    struct operand operand = {.base = *modrm & 7, .index = NONE};
    const uint8_t *rest = modrm + 1;
    int mode = *modrm >> 6;
    bool has_sib = operand.base == WITH_SIB;
    if (has_sib) {
        int index = (*rest >> 3 & 7) | (rex & REX_X ? 8 : 0);
        operand = (struct operand){*rest & 7, index == WITH_SIB ? NONE : index, *rest >> 6, 0};
        rest++;
    }
    int32_t wide;
    memcpy(&wide, rest, sizeof wide);
    if (mode == 0 && operand.base == NO_BASE) {
        operand.base = NONE;
        operand.displacement = wide + (has_sib ? 0 : next_instruction);
    } else {
        operand.base |= rex & REX_B ? 8 : 0;
        operand.displacement = mode == 0 ? 0 : mode == 1 ? (int8_t)*rest : wide;
    }
    return g_memdup2(&operand, sizeof operand);
}

bool lines_is_non_temporal(const uint8_t *op)
{
    bool first_map = op[0] == VEX_3 && (op[1] & 0x1f) == 1;
    uint8_t code = op[0] == OP_ESCAPE ? op[1] : op[0] == VEX_2 ? op[2] : first_map ? op[3] : 0;
    return code && strchr(MOVNT, code);
}

void lines_instrument(struct qemu_plugin_insn *instruction, const uint8_t *op, uint8_t rex)
{
    if (op[0] != OP_ESCAPE)
        return;
    /* Without the prefix 66, what would be CLWB is XSAVEOPT. */
    uint8_t first;
    qemu_plugin_insn_data(instruction, &first, 1);
    int kind = op[2] >> 3 & 7;
    /* Linux and its real-mode code flush everything now and then, which is no guarantee. */
    uint64_t address = qemu_plugin_insn_vaddr(instruction);
    if (op[1] == OP_WBINVD && address >= REAL_MODE_END && address < KERNEL) {
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_flush_of_all, QEMU_PLUGIN_CB_NO_REGS,
                                               NULL);
    } else if (op[1] == OP_GROUP_15 && op[2] >> 6 != 3 &&
               (kind == CLFLUSH || (kind == CLWB && first == 0x66))) {
        uint64_t next = address + qemu_plugin_insn_size(instruction);
        qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_flush, QEMU_PLUGIN_CB_R_REGS,
                                               decode(op + 2, rex, next));
    }
}

/* Encodings are those of APM volume 3, chapter 1. */
#include "payload/hypercrypt/svm/instruction.h"

#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/paging/window.h"

#define CODE_64_BIT 0x200 /* APM 15.5.1: a segment's attributes */
#define CODE_32_BIT 0x400
#define CR4_LA57    0x1000

#define REX   0x40
#define REX_W 0x08
#define REX_R 0x04
#define REX_B 0x01

#define OPCODE_STORE    0x89
#define OPCODE_ESCAPE   0x0f
#define OPCODE_READ_DR  0x21
#define OPCODE_WRITE_DR 0x23

enum {
    MOD_PLAIN,
    MOD_BYTE_OFFSET,
    MOD_WORD_OFFSET,
    MOD_REGISTER
};
#define RM_SIB     4
#define RM_NO_BASE 5

/* The bytes are read one by one, since those after the instruction may not be mapped. */
struct reader {
    const struct vmcb *vmcb;
    unsigned size;
    uint8_t rex;
    bool failed;
};

bool guest_is_64_bit(const struct vmcb *vmcb)
{
    return vmcb->efer & EFER_LMA && vmcb->cs.attributes & CODE_64_BIT;
}

/* APM 5.3. */
static bool read_virtual(const struct vmcb *vmcb, uint64_t address, uint8_t *byte)
{
    if (!(vmcb->cr0 & CR0_PG))
        return window_read(address, byte, 1);
    if (!(vmcb->efer & EFER_LMA))
        return false;

    uint64_t entry = vmcb->cr3, span = 1ull << (vmcb->cr4 & CR4_LA57 ? 57 : 48);
    do {
        span /= PTE_ENTRIES;
        uint64_t at = (entry & PTE_ADDRESS) + address / span % PTE_ENTRIES * sizeof entry;
        if (!window_read(at, &entry, sizeof entry) || !(entry & PTE_PRESENT))
            return false;
    } while (span > PAGE_SIZE && !(entry & PTE_LARGE));
    return window_read((entry & PTE_ADDRESS & -span) + address % span, byte, 1);
}

static uint8_t next_byte(struct reader *reader)
{
    const struct vmcb *vmcb = reader->vmcb;
    uint64_t at = vmcb->rip + reader->size++;
    uint8_t byte = 0;

    if (!read_virtual(vmcb, guest_is_64_bit(vmcb) ? at : (uint32_t)(vmcb->cs.base + at), &byte))
        reader->failed = true;
    return byte;
}

static uint8_t first_opcode(struct reader *reader)
{
    uint8_t byte = next_byte(reader);

    if (!guest_is_64_bit(reader->vmcb) || (byte & 0xf0) != REX)
        return byte;
    reader->rex = byte;
    return next_byte(reader);
}

static uint64_t *general_register(struct core *self, unsigned field, bool extended)
{
    struct registers *r = &self->registers;
    uint64_t *first_eight[] = {&self->vmcb.rax, &r->rcx, &r->rdx, &r->rbx,
                               &self->vmcb.rsp, &r->rbp, &r->rsi, &r->rdi};

    return extended ? &r->r8_to_r15[field % 8] : first_eight[field % 8];
}

bool decode_debug_move(struct core *self, struct move *move)
{
    struct reader reader = {.vmcb = &self->vmcb};

    if (first_opcode(&reader) != OPCODE_ESCAPE)
        return false;
    uint8_t opcode = next_byte(&reader), modrm = next_byte(&reader);
    *move = (struct move){general_register(self, modrm, reader.rex & REX_B), reader.size};
    return !reader.failed && (opcode == OPCODE_READ_DR || opcode == OPCODE_WRITE_DR);
}

bool decode_store(struct core *self, struct move *move)
{
    struct reader reader = {.vmcb = &self->vmcb};
    bool wide_enough = guest_is_64_bit(&self->vmcb) || self->vmcb.cs.attributes & CODE_32_BIT;

    if (!wide_enough || first_opcode(&reader) != OPCODE_STORE || reader.rex & REX_W)
        return false;
    uint8_t modrm = next_byte(&reader), mod = modrm >> 6;
    uint8_t base = (modrm % 8 == RM_SIB ? next_byte(&reader) : modrm) % 8;
    if (mod == MOD_BYTE_OFFSET)
        reader.size += sizeof(int8_t);
    else if (mod == MOD_WORD_OFFSET || base == RM_NO_BASE)
        reader.size += sizeof(int32_t);
    *move = (struct move){general_register(self, modrm >> 3, reader.rex & REX_R), reader.size};
    return !reader.failed && mod != MOD_REGISTER;
}

void instruction_complete(struct vmcb *vmcb, unsigned size)
{
    vmcb->rip += size;
    vmcb->interrupt_shadow = 0;
}

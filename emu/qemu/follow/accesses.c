/* The rules for the guest's loads, stores and atomic operations. Each follows the access itself, so
 * that one which faults changes no mark.
 */
#include "emit.h"

#include "writers.h"

struct access {
    TCGv_i64 address;
    Marks index; /* the address's own */
    unsigned size, mmu;
    uint64_t instruction;
};

#ifdef CONFIG_USER_ONLY

#define STORED_BYTES(size)                                                                         \
    static HOT void stored_##size(uint64_t marks, CPUX86State *env, uint64_t address,              \
                                  uint64_t site)                                                   \
    {                                                                                              \
        note_store(env, address, size, site, marks);                                               \
    }
STORED_BYTES(1)
STORED_BYTES(2)
STORED_BYTES(4)
STORED_BYTES(8)
static void *const stored[] = {stored_1, stored_2, stored_4, stored_8};

static TCGv_ptr place_of_marks(TCGv_i64 address)
{
    TCGv_i64 place = scratch();

    tcg_gen_addi_i64(place, address, (uintptr_t)follow_cells.marks);
    return (TCGv_ptr)place;
}

static Marks load_word(const struct access *access, TCGv_i64 address, unsigned size)
{
    Marks marks = follow_load_marks(place_of_marks(address), 0, size);
    TCGv_i64 last = scratch();

    tcg_gen_ld_i64(last, tcg_env, STATE(last_loaded));
    tcg_gen_movcond_i64(TCG_COND_NE, last, marks, number(0), address, last);
    tcg_gen_st_i64(last, tcg_env, STATE(last_loaded));
    return marks;
}

static void store_word(const struct access *access, TCGv_i64 address, unsigned size, Marks marks)
{
    follow_store_marks(marks, place_of_marks(address), 0, size);
    if (marks)
        CALL_VOID(stored[ctz32(size)], TCG_CALL_NO_RWG | TCG_CALL_IF_FIRST, marks, ENV, address,
                  number(follow_site_at(access->instruction)));
}

#else

static Marks load_word(const struct access *access, TCGv_i64 address, unsigned size)
{
    return CALL(follow_loads[ctz32(size)], TCG_CALL_NO_RWG_SE, ENV, address, number(access->mmu));
}

static void store_word(const struct access *access, TCGv_i64 address, unsigned size, Marks marks)
{
    CALL_VOID(follow_stores[ctz32(size)], TCG_CALL_NO_RWG, ENV, address, number(access->mmu), marks,
              number(follow_site_at(access->instruction)));
}

#endif

static struct access describe(TCGArg address, MemOpIdx how, uint64_t instruction)
{
    Marks index = follow_get_rough(address);

    return (struct access){
        .address = follow_copy_value(address),
        .index = index ? follow_copy_value(tcgv_i64_arg(index)) : NULL,
        .size = memop_size(get_memop(how)),
        .mmu = get_mmuidx(how),
        .instruction = instruction,
    };
}

static TCGv_i64 address_of(const struct access *access, int word)
{
    if (!word)
        return access->address;
    TCGv_i64 address = scratch();
    tcg_gen_addi_i64(address, access->address, 8 * word);
    return address;
}

static Marks load(const struct access *access, int word)
{
    return load_word(access, address_of(access, word), MIN(access->size, 8));
}

static void store(const struct access *access, int word, Marks marks)
{
    unsigned size = MIN(access->size, 8);

    store_word(access, address_of(access, word), size,
               marks_and(follow_with_control(marks), low_bytes(size)));
}

static HOT uint64_t looked_up(uint64_t index_marks, uint64_t value, uint64_t bytes)
{
    return follow_look_up(index_marks, value) * bytes;
}

static void load_into(TCGOp *op, TCGArg *results, TCGArg address, MemOpIdx how,
                      uint64_t instruction)
{
    struct access access = describe(address, how, instruction);
    unsigned size = MIN(access.size, 8);

    emit_after(op);
    for (int word = 0; word < DIV_ROUND_UP(access.size, 8); word++) {
        Marks marks = load(&access, word);
        if (access.index)
            marks = marks_or(marks, CALL(looked_up, TCG_CALL_NO_RWG_SE | TCG_CALL_IF_FIRST,
                                         access.index, follow_copy_value(results[word]),
                                         number(EACH_BYTE & low_bytes(size))));
        if (get_memop(how) & MO_BSWAP) {
            tcg_gen_bswap64_i64(marks, marks);
            marks = marks_right(marks, 64 - 8 * size);
        }
        if (get_memop(how) & MO_SIGN)
            marks = marks_and(marks_signed(marks, size),
                              low_bytes(tcg_type_size(arg_temp(results[word])->type)));
        set(results[word], marks);
    }
}

static void store_from(TCGOp *op, TCGArg *values, TCGArg address, MemOpIdx how,
                       uint64_t instruction)
{
    struct access access = describe(address, how, instruction);

    emit_after(op);
    for (int word = 0; word < DIV_ROUND_UP(access.size, 8); word++) {
        Marks marks = get(values[word]);
        if (marks && get_memop(how) & MO_BSWAP) {
            Marks reversed = scratch();
            tcg_gen_bswap64_i64(reversed, marks);
            marks = marks_right(reversed, 64 - 8 * MIN(access.size, 8));
        }
        store(&access, word, marks);
    }
}

bool follow_access_op(TCGOp *op, uint64_t instruction)
{
    int words = op->opc == INDEX_op_qemu_ld_i128 || op->opc == INDEX_op_qemu_st_i128 ? 2 : 1;

    switch (op->opc) {
    case INDEX_op_qemu_ld_i32:
    case INDEX_op_qemu_ld_i64:
    case INDEX_op_qemu_ld_i128:
        load_into(op, op->args, op->args[words], op->args[words + 1], instruction);
        return true;
    case INDEX_op_qemu_st8_i32:
    case INDEX_op_qemu_st_i32:
    case INDEX_op_qemu_st_i64:
    case INDEX_op_qemu_st_i128:
        store_from(op, op->args, op->args[words], op->args[words + 1], instruction);
        return true;
    default:
        return false;
    }
}

static void compare_and_exchange(TCGOp *op, const struct access *access, TCGArg *inputs)
{
    int words = TCGOP_CALLO(op);
    TCGv_i64 wanted[2], differs = NULL;
    Marks old[2], deciding = NULL;

    for (int word = 0; word < words; word++)
        wanted[word] = follow_copy_value(inputs[word]);
    emit_after(op);
    for (int word = 0; word < words; word++) {
        TCGv_i64 difference = follow_copy_value(op->args[word]);
        tcg_gen_xor_i64(difference, difference, wanted[word]);
        differs = marks_or(differs, marks_and(difference, low_bytes(access->size)));
        old[word] = load(access, word);
        deciding = marks_or(deciding, marks_or(old[word], get(inputs[word])));
    }
    deciding = marks_spread(marks_indirect(marks_and(deciding, low_bytes(access->size))));
    for (int word = 0; word < words; word++) {
        Marks now = scratch();
        tcg_gen_movcond_i64(TCG_COND_EQ, now, differs, number(0),
                            or_zero(get(inputs[words + word])), old[word]);
        store(access, word, marks_or(now, deciding));
    }
    for (int word = 0; word < words; word++)
        set(op->args[word], old[word]);
}

/* The helpers that stand in for an access take the CPU, the address, any values, and a MemOpIdx. */
bool follow_access_call(TCGOp *op, uint64_t instruction)
{
    const char *name = tcg_call_info(op)->name ?: "";
    TCGArg *inputs = op->args + TCGOP_CALLO(op);
    bool atomic = g_str_has_prefix(name, "atomic_");

    if (!atomic && strcmp(name, "ld_i128") && strcmp(name, "st_i128"))
        return false;
    MemOpIdx how = arg_temp(inputs[TCGOP_CALLI(op) - 1])->val;
    if (!atomic) {
        if (TCGOP_CALLO(op))
            load_into(op, op->args, inputs[1], how, instruction);
        else
            store_from(op, inputs + 2, inputs[1], how, instruction);
        return true;
    }
    struct access access = describe(inputs[1], how, instruction);
    if (strstr(name, "cmpxchg")) {
        compare_and_exchange(op, &access, inputs + 2);
        return true;
    }
    emit_after(op);
    Marks old = load(&access, 0), now = get(inputs[2]);
    if (!strstr(name, "xchg"))
        now = marks_or(old, now);
    if (strstr(name, "add"))
        now = marks_upwards(now);
    now = marks_and(now, low_bytes(access.size));
    store(&access, 0, now);
    set(op->args[0], strstr(name + strlen("atomic_"), "_fetch") ? now : old);
    return true;
}

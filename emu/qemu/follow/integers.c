/* The rules for TCG's operations on integers. */
#include "emit.h"

/* For `case BOTH(add):`. */
#define BOTH(name) INDEX_op_##name##_i32 : case INDEX_op_##name##_i64

static bool is_constant(TCGArg temp)
{
    return arg_temp(temp)->kind == TEMP_CONST;
}

/* A mask of the bytes in which `temp` may differ from `byte`. */
static uint64_t bytes_other_than(TCGArg temp, uint8_t byte)
{
    uint64_t mask = 0;

    for (int i = 0; i < 64; i += 8)
        if (!is_constant(temp) || (uint8_t)(arg_temp(temp)->val >> i) != byte)
            mask |= 0xffull << i;
    return mask;
}

/* AND and OR: a constant byte that decides the result hides the other operand. */
static Marks bitwise(TCGArg a, TCGArg b, uint8_t deciding)
{
    return marks_and(marks_or(get(a), get(b)),
                     bytes_other_than(a, deciding) & bytes_other_than(b, deciding));
}

static Marks sign_of(Marks marks, unsigned size, uint64_t where)
{
    return marks_times(marks_right(marks, 8 * size - 8), EACH_BYTE & where);
}

enum shift {
    LEFT,
    RIGHT,
    ARITHMETIC,
    ROTATE_LEFT,
    ROTATE_RIGHT
};

static Marks rotated(Marks marks, unsigned bits, unsigned size)
{
    if (!marks)
        return NULL;
    if (bits % 8)
        return marks_or(rotated(marks, bits & ~7, size), rotated(marks, (bits & ~7) + 8, size));
    if (bits % (8 * size) == 0)
        return marks;
    Marks result = scratch();
    /* An x86 host's 32-bit rotation reads a register's low half, and zeroes its high half. */
    tcg_gen_op3(size == 8 ? INDEX_op_rotl_i64 : INDEX_op_rotl_i32,
                size == 8 ? TCG_TYPE_I64 : TCG_TYPE_I32, tcgv_i64_arg(result), tcgv_i64_arg(marks),
                tcgv_i64_arg(number(bits)));
    return result;
}

static Marks shifted_by_constant(enum shift kind, Marks marks, unsigned bits, unsigned size)
{
    switch (kind) {
    case LEFT:
        return marks_left(marks, bits);
    case RIGHT:
        return marks_right(marks, bits);
    case ARITHMETIC:
        return marks_or(marks_right(marks, bits),
                        sign_of(marks, size, ~low_bytes(size - bits / 8)));
    case ROTATE_LEFT:
        return rotated(marks, bits, size);
    default:
        return rotated(marks, 8 * size - bits, size);
    }
}

static Marks shifted(enum shift kind, TCGArg value, TCGArg count, unsigned size)
{
    static void (*const shifts[])(TCGv_i64, TCGv_i64, TCGv_i64) = {
        tcg_gen_shl_i64, tcg_gen_shr_i64, tcg_gen_shr_i64, tcg_gen_rotl_i64, tcg_gen_rotr_i64};
    Marks marks = get(value);

    if (is_constant(count))
        return shifted_by_constant(kind, marks, arg_temp(count)->val & (8 * size - 1), size);
    Marks of_count = marks_times(marks_and(get(count), 0xff), EACH_BYTE);
    if (!marks)
        return of_count;
    TCGv_i64 bits = follow_copy_value(count), step = scratch(), near = scratch(), far = scratch();
    Marks sign = kind == ARITHMETIC ? sign_of(marks, size, UINT64_MAX) : NULL;
    if (kind >= ROTATE_LEFT && size == 4)
        marks = marks_or(marks, marks_left(marks, 32));
    tcg_gen_andi_i64(step, bits, 8 * size - 8);
    shifts[kind](near, marks, step);
    /* One byte further, unless the count is a multiple of 8. */
    tcg_gen_andi_i64(step, bits, 7);
    tcg_gen_addi_i64(step, step, 7);
    tcg_gen_andi_i64(step, step, 8);
    shifts[kind](far, near, step);
    return marks_or(marks_or(near, far), marks_or(sign, of_count));
}

static Marks field(Marks marks, unsigned start, unsigned length)
{
    uint64_t touched = low_bytes(DIV_ROUND_UP(start + length, 8));

    return marks_and(marks_right(marks_and(marks, touched), start),
                     low_bytes(DIV_ROUND_UP(length, 8)));
}

/* The low half of a 64-bit sum is how QEMU adds 32 bits, and needs a shorter carry. */
static Marks low_part(TCGArg temp, unsigned size)
{
    return follow_is_carried(temp) ? marks_upwards_in(follow_get_rough(temp), size)
                                   : marks_and(get(temp), low_bytes(size));
}

static Marks deposited(Marks into, Marks marks, unsigned start, unsigned length)
{
    uint64_t covered = low_bytes((start + length) / 8) & ~low_bytes(DIV_ROUND_UP(start, 8));
    uint64_t touched = low_bytes(DIV_ROUND_UP(start + length, 8));

    return marks_or(marks_and(into, ~covered),
                    marks_and(marks_left(field(marks, 0, length), start), touched));
}

static Marks swapped(Marks marks, unsigned size, unsigned flags)
{
    if (!marks)
        return NULL;
    Marks reversed = scratch();
    tcg_gen_bswap64_i64(reversed, marks);
    reversed = marks_right(reversed, 64 - 8 * size);
    return flags & TCG_BSWAP_OS ? marks_signed(reversed, size) : reversed;
}

static Marks compared(TCGArg a, TCGArg b)
{
    return marks_indirect(marks_or(follow_get_rough(a), follow_get_rough(b)));
}

static Marks chosen(TCGOp *op)
{
    TCGArg *args = op->args;
    Marks yes = get(args[3]), no = get(args[4]), result = NULL;

    if (yes || no) {
        TCGv_i64 a = follow_copy_value(args[1]), b = follow_copy_value(args[2]);
        /* In the upper half, 32-bit values compare as they do by themselves. */
        if (op->opc == INDEX_op_movcond_i32)
            a = marks_left(a, 32), b = marks_left(b, 32);
        result = scratch();
        tcg_gen_movcond_i64(args[5], result, a, b, or_zero(yes), or_zero(no));
    }
    return marks_or(result, marks_spread(compared(args[1], args[2])));
}

static Marks if_zero(TCGArg value, Marks marks)
{
    Marks result = marks ? scratch() : NULL;

    if (marks)
        tcg_gen_movcond_i64(TCG_COND_EQ, result, follow_copy_value(value), number(0), marks,
                            number(0));
    return result;
}

/* A sum, difference or product. */
static void carried(TCGArg result, Marks rough, unsigned size)
{
    set(result, follow_keeps_rough(result) ? rough : marks_upwards_in(rough, size));
    if (size == 8)
        follow_set_rough(result, rough, true);
}

/* `rough` may be a twin that setting the result overwrites. */
static Marks both_rough(TCGArg a, TCGArg b)
{
    Marks rough = marks_or(follow_get_rough(a), follow_get_rough(b));

    return rough ? follow_copy_value(tcgv_i64_arg(rough)) : NULL;
}

static void set_pair(TCGArg *results, Marks low, Marks high, uint64_t mask)
{
    low = marks_and(low, mask);
    high = marks_and(high, mask);
    set(results[0], low);
    set(results[1], high);
}

bool follow_integer_op(TCGOp *op)
{
    TCGArg *args = op->args;
    Marks marks;

    if (!tcg_op_defs[op->opc].nb_oargs || arg_temp(args[0])->type > TCG_TYPE_I64)
        return false;
    unsigned size = tcg_type_size(arg_temp(args[0])->type);
    uint64_t mask = low_bytes(size);

    switch (op->opc) {
    case BOTH(mov): {
        bool in_state = follow_in_state(args[1]), exact = follow_is_carried(args[1]);
        Marks rough = follow_get_rough(args[1]);
        marks = exact && follow_keeps_rough(args[0]) ? rough : get(args[1]);
        set(args[0], marks);
        if (exact || rough != marks)
            follow_set_rough(args[0], rough, exact);
        if (in_state)
            follow_set_in_state(args[0]);
        return true;
    }
    case BOTH(add):
        if (follow_in_state(args[1]) || follow_in_state(args[2])) {
            set(args[0], NULL);
            follow_set_in_state(args[0]);
            return true;
        }
        /* fall through */
    case BOTH(mul):
        carried(args[0], both_rough(args[1], args[2]), size);
        return true;
    case BOTH(sub):
        if (follow_get_value(args[1]) == follow_get_value(args[2]))
            set(args[0], NULL);
        else
            carried(args[0], both_rough(args[1], args[2]), size);
        return true;
    case BOTH(neg):
        carried(args[0], both_rough(args[1], args[1]), size);
        return true;
    case BOTH(add2):
    case BOTH(sub2):
        marks = marks_or(get(args[2]), get(args[4]));
        set_pair(args, marks_upwards(marks),
                 marks_or(marks_spread(marks), marks_upwards(marks_or(get(args[3]), get(args[5])))),
                 mask);
        return true;
    case BOTH(mulu2):
    case BOTH(muls2):
        marks = marks_upwards(both_rough(args[2], args[3]));
        set_pair(args, marks, sign_of(marks, 8, mask), mask);
        return true;
    case BOTH(not ):
    case INDEX_op_extu_i32_i64:
        set(args[0], get(args[1]));
        return true;
    case BOTH(and):
    case BOTH(nand):
        marks = bitwise(args[1], args[2], 0);
        break;
    case BOTH(or):
    case BOTH(nor):
        marks = bitwise(args[1], args[2], 0xff);
        break;
    case BOTH(xor):
    case BOTH(eqv):
    case BOTH(andc):
    case BOTH(orc):
        marks = marks_or(get(args[1]), get(args[2]));
        break;
    case BOTH(shl):
        if (size == 8 && is_constant(args[2]) && arg_temp(args[2])->val < 8) {
            /* Most often the scale of an index. */
            Marks rough = both_rough(args[1], args[1]);
            set(args[0], shifted(LEFT, args[1], args[2], size));
            follow_set_rough(args[0], rough, false);
            return true;
        }
        marks = shifted(LEFT, args[1], args[2], size);
        break;
    case BOTH(shr): {
        /* `sub ah, ah` shifts its register twice. */
        bool high_byte = is_constant(args[2]) && arg_temp(args[2])->val == 8;
        uint64_t value = follow_get_value(args[1]);
        set(args[0], shifted(RIGHT, args[1], args[2], size));
        follow_set_value(args[0], high_byte && value % 256 == 0 ? value + 1 : 0);
        return true;
    }
    case BOTH(sar):
        marks = shifted(ARITHMETIC, args[1], args[2], size);
        break;
    case BOTH(rotl):
        marks = shifted(ROTATE_LEFT, args[1], args[2], size);
        break;
    case BOTH(rotr):
        marks = shifted(ROTATE_RIGHT, args[1], args[2], size);
        break;
    case BOTH(extract):
        marks = args[2] || args[3] % 8 ? field(get(args[1]), args[2], args[3])
                                       : low_part(args[1], args[3] / 8);
        break;
    case BOTH(sextract):
        marks = marks_signed(field(get(args[1]), args[2], args[3]), DIV_ROUND_UP(args[3], 8));
        break;
    case BOTH(extract2):
        marks = marks_or(marks_right(get(args[1]), args[3]),
                         marks_left(get(args[2]), 8 * size - args[3]));
        break;
    case BOTH(deposit):
        marks = deposited(get(args[1]), get(args[2]), args[3], args[4]);
        break;
    case BOTH(ext8u):
        marks = low_part(args[1], 1);
        break;
    case BOTH(ext16u):
        marks = low_part(args[1], 2);
        break;
    case INDEX_op_ext32u_i64:
    case INDEX_op_extrl_i64_i32:
        set(args[0], low_part(args[1], 4));
        return true;
    case BOTH(ext8s):
        marks = marks_signed(get(args[1]), 1);
        break;
    case BOTH(ext16s):
        marks = marks_signed(get(args[1]), 2);
        break;
    case INDEX_op_ext32s_i64:
    case INDEX_op_ext_i32_i64:
        marks = marks_signed(get(args[1]), 4);
        break;
    case INDEX_op_extrh_i64_i32:
        marks = marks_right(get(args[1]), 32);
        break;
    case BOTH(bswap16):
        marks = swapped(get(args[1]), 2, args[2]);
        break;
    case BOTH(bswap32):
        marks = swapped(get(args[1]), 4, args[2]);
        break;
    case INDEX_op_bswap64_i64:
        marks = swapped(get(args[1]), 8, 0);
        break;
    case BOTH(ctpop):
        marks = marks_folded(get(args[1]));
        break;
    case BOTH(clz):
    case BOTH(ctz):
        /* A search for a bit is a row of comparisons. With no bit, the result is the last input. */
        marks = marks_indirect(get(args[1]));
        marks = is_constant(args[2]) && (uint64_t)arg_temp(args[2])->val <= UINT8_MAX
                    ? marks_folded(marks)
                    : marks_or(marks_spread(marks), if_zero(args[1], get(args[2])));
        break;
    case BOTH(setcond):
        marks = marks_folded(compared(args[1], args[2]));
        break;
    case BOTH(negsetcond):
        marks = marks_spread(compared(args[1], args[2]));
        break;
    case BOTH(movcond):
        marks = chosen(op);
        break;
    default:
        return false;
    }
    set(args[0], marks_and(marks, mask));
    return true;
}

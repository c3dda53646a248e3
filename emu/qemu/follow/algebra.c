/* Makes the code that moves and mixes the marks of integers. */
#include "emit.h"

/* A variable's value as 64 bits, safe from the operation that may overwrite it. */
TCGv_i64 follow_copy_value(TCGArg argument)
{
    TCGTemp *temp = arg_temp(argument);

    if (temp->kind == TEMP_CONST)
        return number(temp->type == TCG_TYPE_I32 ? (uint32_t)temp->val : temp->val);
    TCGv_i64 copy = scratch();
    if (temp->type == TCG_TYPE_I32)
        tcg_gen_extu_i32_i64(copy, temp_tcgv_i32(temp));
    else
        tcg_gen_mov_i64(copy, temp_tcgv_i64(temp));
    return copy;
}

Marks marks_or(Marks a, Marks b)
{
    if (!a || !b || a == b)
        return a ?: b;
    Marks both = scratch();
    tcg_gen_or_i64(both, a, b);
    return both;
}

static Marks with(void (*operation)(TCGv_i64, TCGv_i64, int64_t), Marks marks, int64_t constant)
{
    Marks result = marks ? scratch() : NULL;

    if (marks)
        operation(result, marks, constant);
    return result;
}

Marks marks_and(Marks marks, uint64_t mask)
{
    return !mask ? NULL : mask == UINT64_MAX ? marks : with(tcg_gen_andi_i64, marks, mask);
}

Marks marks_times(Marks marks, uint64_t factor)
{
    return factor ? with(tcg_gen_muli_i64, marks, factor) : NULL;
}

static Marks moved(void (*shift)(TCGv_i64, TCGv_i64, int64_t), Marks marks, unsigned bits)
{
    return bits >= 64 ? NULL : bits ? with(shift, marks, bits) : marks;
}

static Marks shifted(void (*shift)(TCGv_i64, TCGv_i64, int64_t), Marks marks, unsigned bits)
{
    Marks near = moved(shift, marks, bits & ~7);

    return bits % 8 ? marks_or(near, moved(shift, marks, (bits & ~7) + 8)) : near;
}

Marks marks_left(Marks marks, unsigned bits)
{
    return shifted(tcg_gen_shli_i64, marks, bits);
}

Marks marks_right(Marks marks, unsigned bits)
{
    return shifted(tcg_gen_shri_i64, marks, bits);
}

Marks marks_signed(Marks marks, unsigned size)
{
    if (size >= 8)
        return marks;
    Marks low = marks_and(marks, low_bytes(size));
    return marks_or(low, marks_times(marks_right(low, 8 * size - 8), EACH_BYTE << 8 * size));
}

Marks marks_upwards_in(Marks marks, unsigned size)
{
    for (int bits = 8; bits < 8 * size; bits *= 2)
        marks = marks_or(marks, marks_left(marks, bits));
    return marks_and(marks, low_bytes(size));
}

Marks marks_upwards(Marks marks)
{
    return marks_upwards_in(marks, 8);
}

Marks marks_folded(Marks marks)
{
    return marks_right(marks_upwards(marks), 56);
}

Marks marks_spread(Marks marks)
{
    for (int bits = 8; bits < 64; bits *= 2)
        marks = marks_or(marks, with(tcg_gen_rotli_i64, marks, bits));
    return marks;
}

Marks marks_indirect(Marks marks)
{
    return marks_and(marks, ~(DIRECT * EACH_BYTE));
}

Marks follow_load_marks(TCGv_ptr base, intptr_t offset, unsigned size)
{
    static void (*const loads[])(TCGv_i64, TCGv_ptr, tcg_target_long) = {
        tcg_gen_ld8u_i64, tcg_gen_ld16u_i64, tcg_gen_ld32u_i64, tcg_gen_ld_i64};
    Marks marks = scratch();

    loads[ctz32(size)](marks, base, offset);
    return marks;
}

void follow_store_marks(Marks marks, TCGv_ptr base, intptr_t offset, unsigned size)
{
    static void (*const stores[])(TCGv_i64, TCGv_ptr, tcg_target_long) = {
        tcg_gen_st8_i64, tcg_gen_st16_i64, tcg_gen_st32_i64, tcg_gen_st_i64};

    stores[ctz32(size)](or_zero(marks), base, offset);
}

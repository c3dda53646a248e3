/* The rules for TCG's operations on vectors. Their marks are vectors too, or NULL. */
#include "emit.h"

/* The operation at hand. */
struct shape {
    TCGType type;
    unsigned lane; /* log2 of a lane's bytes */
};

static TCGArg or_zeros(struct shape shape, TCGTemp *marks)
{
    return temp_arg(marks ?: tcg_constant_internal(shape.type, 0));
}

static TCGTemp *apply(TCGOpcode opcode, struct shape shape, TCGTemp *marks, TCGArg other)
{
    TCGTemp *result = marks ? follow_scratch(shape.type) : NULL;

    if (marks)
        vec_gen_3(opcode, shape.type, shape.lane, temp_arg(result), temp_arg(marks), other);
    return result;
}

static TCGTemp *either(struct shape shape, TCGTemp *a, TCGTemp *b)
{
    return a && b && a != b ? apply(INDEX_op_or_vec, shape, a, temp_arg(b)) : a ?: b;
}

static TCGTemp *smeared(TCGOpcode shift, struct shape shape, TCGTemp *marks)
{
    for (unsigned bits = 8; bits < 8u << shape.lane; bits *= 2)
        marks = either(shape, marks, apply(shift, shape, marks, bits));
    return marks;
}

static TCGTemp *whole_lanes(struct shape shape, TCGTemp *marks)
{
    return smeared(INDEX_op_shri_vec, shape, smeared(INDEX_op_shli_vec, shape, marks));
}

static bool same(TCGArg a, TCGArg b)
{
    return follow_get_value(a) == follow_get_value(b);
}

static TCGTemp *compared(struct shape shape, TCGArg a, TCGArg b)
{
    TCGTemp *marks = same(a, b) ? NULL : either(shape, follow_get_marks(a), follow_get_marks(b));
    TCGTemp *secrets = tcg_constant_internal(shape.type, ~(DIRECT * EACH_BYTE));

    return apply(INDEX_op_and_vec, shape, whole_lanes(shape, marks), temp_arg(secrets));
}

static TCGTemp *moved(TCGOpcode shift, struct shape shape, TCGTemp *marks, unsigned bits)
{
    return bits >= 8u << shape.lane ? NULL : bits ? apply(shift, shape, marks, bits) : marks;
}

static TCGTemp *shifted(TCGOpcode shift, struct shape shape, TCGTemp *marks, unsigned bits)
{
    TCGTemp *near = moved(shift, shape, marks, bits & ~7);

    return bits % 8 ? either(shape, near, moved(shift, shape, marks, (bits & ~7) + 8)) : near;
}

/* The operation only moves bytes, so it moves their marks too. */
static TCGTemp *repeated(TCGOp *op, struct shape shape)
{
    const TCGOpDef *definition = &tcg_op_defs[op->opc];
    TCGTemp *result = follow_scratch(shape.type);
    TCGOp *again = tcg_emit_op(op->opc, definition->nb_args);

    TCGOP_TYPE(again) = shape.type;
    TCGOP_VECE(again) = shape.lane;
    again->args[0] = temp_arg(result);
    for (int i = 1; i < definition->nb_args; i++)
        again->args[i] =
            i > definition->nb_iargs ? op->args[i] : or_zeros(shape, follow_get_marks(op->args[i]));
    return result;
}

static TCGTemp *all_inputs(TCGOp *op, struct shape shape, int first)
{
    TCGTemp *marks = NULL;

    for (int i = first; i <= tcg_op_defs[op->opc].nb_iargs; i++)
        marks = either(shape, marks, follow_get_marks(op->args[i]));
    return marks;
}

bool follow_vector_op(TCGOp *op)
{
    struct shape shape = {TCGOP_TYPE(op), TCGOP_VECE(op)};
    TCGArg *args = op->args;
    TCGTemp *marks = NULL;

    switch (op->opc) {
    case INDEX_op_st_vec:
        if (follow_in_state(args[1]))
            vec_gen_3(op->opc, shape.type, 0, or_zeros(shape, follow_get_marks(args[0])), args[1],
                      args[2] + MARKS);
        return true;
    case INDEX_op_ld_vec:
    case INDEX_op_dupm_vec:
        if (follow_in_state(args[1]))
            marks = apply(op->opc, shape, arg_temp(args[1]), args[2] + MARKS);
        break;
    case INDEX_op_dup_vec:
    case INDEX_op_x86_shufps_vec:
    case INDEX_op_x86_blend_vec:
    case INDEX_op_x86_psrldq_vec:
    case INDEX_op_x86_vperm2i128_vec:
    case INDEX_op_x86_punpckl_vec:
    case INDEX_op_x86_punpckh_vec:
        if (follow_get_marks(args[1]) ||
            (tcg_op_defs[op->opc].nb_iargs > 1 && follow_get_marks(args[2])))
            marks = repeated(op, shape);
        break;
    case INDEX_op_mov_vec: {
        uint64_t value = follow_get_value(args[1]);
        follow_set_marks(args[0], follow_get_marks(args[1]));
        follow_set_value(args[0], value);
        return true;
    }
    case INDEX_op_not_vec:
    case INDEX_op_and_vec:
    case INDEX_op_or_vec:
    case INDEX_op_xor_vec:
    case INDEX_op_andc_vec:
    case INDEX_op_orc_vec:
    case INDEX_op_nand_vec:
    case INDEX_op_nor_vec:
    case INDEX_op_eqv_vec:
    case INDEX_op_bitsel_vec:
        marks = all_inputs(op, shape, 1);
        break;
    case INDEX_op_add_vec:
    case INDEX_op_sub_vec:
    case INDEX_op_mul_vec:
    case INDEX_op_neg_vec:
        marks = smeared(INDEX_op_shli_vec, shape, all_inputs(op, shape, 1));
        break;
    case INDEX_op_sssub_vec:
    case INDEX_op_ussub_vec:
        if (same(args[1], args[2]))
            break;
        /* fall through */
    case INDEX_op_abs_vec:
    case INDEX_op_ssadd_vec:
    case INDEX_op_usadd_vec:
    case INDEX_op_smin_vec:
    case INDEX_op_umin_vec:
    case INDEX_op_smax_vec:
    case INDEX_op_umax_vec:
    case INDEX_op_shlv_vec:
    case INDEX_op_shrv_vec:
    case INDEX_op_sarv_vec:
        marks = whole_lanes(shape, all_inputs(op, shape, 1));
        break;
    case INDEX_op_shli_vec:
    case INDEX_op_shri_vec:
        marks = shifted(op->opc, shape, follow_get_marks(args[1]), args[2]);
        break;
    case INDEX_op_sari_vec:
        marks = shifted(INDEX_op_shri_vec, shape, follow_get_marks(args[1]), args[2]);
        marks = smeared(INDEX_op_shli_vec, shape, marks);
        break;
    case INDEX_op_cmp_vec:
        marks = compared(shape, args[1], args[2]);
        break;
    case INDEX_op_cmpsel_vec:
        marks = either(shape, compared(shape, args[1], args[2]), all_inputs(op, shape, 3));
        break;
    default:
        return false;
    }
    follow_set_marks(args[0], marks);
    return true;
}

/* The pass over a block's operations, after TCG's optimiser has folded `xor x, x` and its kin. */
#include "emit.h"

static void count(uint64_t marks, uint64_t *counter)
{
    qatomic_inc(counter);
}

void follow_count_unruled(const char *name, Marks marks)
{
    if (marks)
        CALL_VOID(count, TCG_CALL_NO_RWG | TCG_CALL_IF_FIRST, marks,
                  number((uintptr_t)follow_unruled_counter(name)));
}

static Marks all_marks_of(TCGArg temp)
{
    TCGTemp *marks = follow_get_marks(temp);
    Marks all = NULL;

    if (!marks || marks->type == TCG_TYPE_I64)
        return get(temp);
    tcg_gen_st_vec(temp_tcgv_vec(marks), tcg_env, STATE(spill));
    for (int at = 0; at < tcg_type_size(marks->type); at += 8) {
        Marks part = scratch();
        tcg_gen_ld_i64(part, tcg_env, STATE(spill) + at);
        all = marks_or(all, part);
    }
    return all;
}

static void mark_all_outputs(TCGOp *op)
{
    const TCGOpDef *definition = &tcg_op_defs[op->opc];
    Marks all = NULL;

    for (int i = 0; i < definition->nb_iargs; i++)
        all = marks_or(all, all_marks_of(op->args[definition->nb_oargs + i]));
    all = marks_spread(all);
    follow_count_unruled(definition->name, all);
    for (int i = 0; i < definition->nb_oargs; i++) {
        TCGType type = arg_temp(op->args[i])->type;
        if (type < TCG_TYPE_V64 || !all) {
            set(op->args[i], marks_and(all, low_bytes(tcg_type_size(type))));
            continue;
        }
        TCGTemp *vector = follow_scratch(type);
        tcg_gen_dup_i64_vec(MO_64, temp_tcgv_vec(vector), all);
        follow_set_marks(op->args[i], vector);
    }
}

/* A move between a variable and the CPU's state is made again, MARKS further on. */
static bool state_access(TCGOp *op)
{
    static const struct {
        uint8_t size;
        bool store, sign;
    } accesses[NB_OPS] = {
        [INDEX_op_ld8u_i32] = {1},
        [INDEX_op_ld8u_i64] = {1},
        [INDEX_op_ld16u_i32] = {2},
        [INDEX_op_ld16u_i64] = {2},
        [INDEX_op_ld_i32] = {4},
        [INDEX_op_ld32u_i64] = {4},
        [INDEX_op_ld_i64] = {8},
        [INDEX_op_ld32s_i64] = {4, false, true},
        [INDEX_op_ld8s_i32] = {1, false, true},
        [INDEX_op_ld8s_i64] = {1, false, true},
        [INDEX_op_ld16s_i32] = {2, false, true},
        [INDEX_op_ld16s_i64] = {2, false, true},
        [INDEX_op_st8_i32] = {1, true},
        [INDEX_op_st8_i64] = {1, true},
        [INDEX_op_st16_i32] = {2, true},
        [INDEX_op_st16_i64] = {2, true},
        [INDEX_op_st_i32] = {4, true},
        [INDEX_op_st32_i64] = {4, true},
        [INDEX_op_st_i64] = {8, true},
    };
    unsigned size = accesses[op->opc].size;

    if (!size)
        return false;
    TCGv_ptr base = temp_tcgv_ptr(arg_temp(op->args[1]));
    bool ours = follow_in_state(op->args[1]) && op->args[2] < sizeof(CPUX86State);
    if (accesses[op->opc].store) {
        if (ours)
            follow_store_marks(get(op->args[0]), base, op->args[2] + MARKS, size);
        return true;
    }
    Marks marks = ours ? follow_load_marks(base, op->args[2] + MARKS, size) : NULL;
    if (accesses[op->opc].sign)
        marks = marks_and(marks_signed(marks, size), low_bytes(tcg_type_size(TCGOP_TYPE(op))));
    set(op->args[0], marks);
    return true;
}

/* Whether a branch only skips part of its own instruction, as RCL does if its count is 0. */
static bool is_inner_branch(TCGOp *branch)
{
    if (branch->opc != INDEX_op_brcond_i64 && branch->opc != INDEX_op_brcond_i32)
        return false;
    TCGOp *op = branch;
    do
        op = QTAILQ_NEXT(op, link);
    while (op->opc != INDEX_op_insn_start &&
           !(tcg_op_defs[op->opc].flags & (TCG_OPF_BB_END | TCG_OPF_CALL_CLOBBER)));
    return op->opc == INDEX_op_set_label && op->args[0] == branch->args[3];
}

void follow_instrument(void)
{
    uint64_t address = 0;
    TCGOp *op, *next;

    follow_begin_pass();
    QTAILQ_FOREACH_SAFE(op, &tcg_ctx->ops, link, next)
    {
        follow_begin_op(op);
        if (op->opc == INDEX_op_insn_start) {
            address = tcg_get_insn_start_param(op, 0);
            follow_set_control(NULL);
        } else if (is_inner_branch(op)) {
            follow_set_control(
                marks_spread(marks_indirect(marks_or(get(op->args[0]), get(op->args[1])))));
        } else if (op->opc == INDEX_op_set_label) {
            follow_forget(false);
        } else if (op->opc == INDEX_op_discard) {
            /* Stale marks in an unused part of the flags would come back with the used parts. */
            set(op->args[0], NULL);
        } else if (op->opc == INDEX_op_call) {
            if (!follow_access_call(op, address))
                follow_helper_call(op, address);
            if (!(tcg_call_flags(op) & (TCG_CALL_NO_RWG | TCG_CALL_NO_WG)))
                follow_forget(true);
        } else if (!follow_integer_op(op) && !state_access(op) && !follow_access_op(op, address) &&
                   !follow_vector_op(op) && tcg_op_defs[op->opc].nb_oargs) {
            mark_all_outputs(op);
        }
    }
    tcg_ctx->emit_before_op = NULL;
}

/* Gives each of TCG's variables a twin for its marks. */
#include "emit.h"

#define MAX_SCRATCH 128
#define CALL_FLAGS  (TCG_CALL_NO_RWG_SE | TCG_CALL_NO_WG | TCG_CALL_IF_FIRST)

struct twin {
    TCGTemp *marks, *rough;
    /* What is known at this point of the block. */
    bool clean, has_rough, carried, in_state;
    bool precise; /* only for `last_result` */
    uint64_t value;
};

/* By the index of a global, that of its twin. The globals without one are never marked. */
static int global_twins[TCG_MAX_TEMPS], stack_pointer;
/* The last result, for the flags. It is often written and seldom read, so its twin is rough. */
static int last_result;
static TCGHelperInfo signatures[CALL_FLAGS + 1][2][MAX_CALL_IARGS + 1];

static __thread struct {
    uint64_t address;
    const uint8_t *code;
    int count; /* of the variables that are not ours */
    uint64_t values;
    Marks control;
    struct twin twins[TCG_MAX_TEMPS];
    TCGTemp *scratch[TCG_TYPE_COUNT][MAX_SCRATCH];
    int made[TCG_TYPE_COUNT], used[TCG_TYPE_COUNT];
} block;

/* A marked stack pointer or instruction pointer would mark all that the program does. */
void follow_add_globals(void)
{
    for (int i = 0, count = follow_shared ? tcg_ctx->nb_globals : 0; i < count; i++) {
        TCGTemp *global = &tcg_ctx->temps[i];
        if (global->kind != TEMP_GLOBAL || global->type != TCG_TYPE_I64 ||
            global->mem_offset == offsetof(CPUX86State, eip))
            continue;
        if (global->mem_offset == offsetof(CPUX86State, regs[R_ESP])) {
            stack_pointer = i;
            continue;
        }
        if (global->mem_offset == offsetof(CPUX86State, cc_dst))
            last_result = i;
        TCGv_i64 twin = tcg_global_mem_new_i64(tcg_env, global->mem_offset + MARKS,
                                               g_strconcat(global->name, "_marks", NULL));
        global_twins[i] = temp_idx(tcgv_i64_temp(twin));
    }
    for (unsigned flags = 0; follow_shared && flags <= CALL_FLAGS; flags++) {
        for (int returns = 0; !(flags & ~CALL_FLAGS) && returns < 2; returns++) {
            unsigned types = returns ? dh_typemask(i64, 0) : 0;
            for (int count = 1; count <= MAX_CALL_IARGS; count++) {
                types |= dh_typemask(i64, count);
                signatures[flags][returns][count] =
                    (TCGHelperInfo){.name = "follow", .flags = flags, .typemask = types};
            }
        }
    }
}

TCGv_i64 follow_stack_pointer(void)
{
    return temp_tcgv_i64(&tcg_ctx->temps[stack_pointer]);
}

void follow_begin_block(uint64_t address, const uint8_t *code)
{
    block.address = address;
    block.code = code;
}

/* Every instruction starts in its block's first page, so only the place in the page matters. */
uint32_t follow_site_at(uint64_t address)
{
    uint64_t offset = (address - block.address) % PAGE;

    return follow_site(block.address + offset, block.code ? block.code + offset : NULL);
}

void follow_begin_pass(void)
{
    block.count = tcg_ctx->nb_temps;
    block.control = NULL;
    memset(block.twins, 0, block.count * sizeof(struct twin));
    memset(block.made, 0, sizeof(block.made));
    for (int i = 0; i < tcg_ctx->nb_globals; i++)
        block.twins[i].marks = global_twins[i] ? &tcg_ctx->temps[global_twins[i]] : NULL;
}

void follow_begin_op(TCGOp *op)
{
    memset(block.used, 0, sizeof(block.used));
    tcg_ctx->emit_before_op = op;
}

void follow_forget(bool only_globals)
{
    for (int i = 0; i < (only_globals ? tcg_ctx->nb_globals : block.count); i++) {
        block.twins[i].clean = block.twins[i].has_rough = block.twins[i].precise = false;
        block.twins[i].value = 0;
    }
}

TCGTemp *follow_scratch(TCGType type)
{
    g_assert(block.used[type] < MAX_SCRATCH);
    if (block.used[type] == block.made[type])
        block.scratch[type][block.made[type]++] = tcg_temp_new_internal(type, TEMP_EBB);
    return block.scratch[type][block.used[type]++];
}

/* NULL for a variable that is never marked. */
static struct twin *twin_of(TCGArg argument)
{
    TCGTemp *temp = arg_temp(argument);

    if (temp_readonly(temp))
        return NULL;
    struct twin *twin = &block.twins[temp_idx(temp)];
    if (!twin->marks && temp->kind != TEMP_GLOBAL)
        twin->marks = tcg_temp_new_internal(MAX(temp->type, TCG_TYPE_I64), temp->kind);
    return twin->marks ? twin : NULL;
}

bool follow_keeps_rough(TCGArg temp)
{
    return temp_idx(arg_temp(temp)) == last_result;
}

TCGTemp *follow_get_marks(TCGArg temp)
{
    struct twin *twin = twin_of(temp);

    if (!twin || twin->clean)
        return NULL;
    return follow_keeps_rough(temp) && !twin->precise
               ? tcgv_i64_temp(marks_upwards(temp_tcgv_i64(twin->marks)))
               : twin->marks;
}

void follow_set_marks(TCGArg temp, TCGTemp *marks)
{
    struct twin *twin = twin_of(temp);

    if (!twin)
        return;
    twin->has_rough = twin->in_state = false;
    twin->precise = true;
    twin->value = 0;
    if (block.control && arg_temp(temp)->kind == TEMP_GLOBAL)
        marks = tcgv_i64_temp(follow_with_control(marks ? temp_tcgv_i64(marks) : NULL));
    if (marks == twin->marks || (!marks && twin->clean))
        return;
    TCGType type = twin->marks->type;
    TCGArg from = temp_arg(marks ?: tcg_constant_internal(type, 0));
    if (type == TCG_TYPE_I64)
        tcg_gen_op2(INDEX_op_mov_i64, type, temp_arg(twin->marks), from);
    else
        vec_gen_2(INDEX_op_mov_vec, type, 0, temp_arg(twin->marks), from);
    twin->clean = !marks;
}

Marks follow_get_rough(TCGArg temp)
{
    struct twin *twin = twin_of(temp);

    if (!twin || twin->clean)
        return NULL;
    return temp_tcgv_i64(twin->has_rough ? twin->rough : twin->marks);
}

bool follow_is_carried(TCGArg temp)
{
    struct twin *twin = twin_of(temp);

    return twin && (follow_keeps_rough(temp) ? !twin->precise : twin->has_rough && twin->carried);
}

void follow_set_rough(TCGArg temp, Marks marks, bool exact)
{
    struct twin *twin = twin_of(temp);

    if (exact && follow_keeps_rough(temp))
        twin->precise = false;
    if (!twin || !marks || arg_temp(temp)->kind == TEMP_GLOBAL)
        return;
    twin->rough = twin->rough ?: tcg_temp_new_internal(TCG_TYPE_I64, TEMP_EBB);
    tcg_gen_mov_i64(temp_tcgv_i64(twin->rough), marks);
    twin->has_rough = true;
    twin->carried = exact;
}

uint64_t follow_get_value(TCGArg temp)
{
    struct twin *twin = twin_of(temp);

    if (twin && twin->value)
        return twin->value;
    /* The low bits are free for the numbers of values that derive from this one. */
    uint64_t fresh = ++block.values << 8;
    return twin ? twin->value = fresh : fresh;
}

void follow_set_value(TCGArg temp, uint64_t value)
{
    struct twin *twin = twin_of(temp);

    if (twin)
        twin->value = value;
}

void follow_set_control(Marks marks)
{
    block.control = marks ? tcg_temp_new_i64() : NULL;
    if (marks)
        tcg_gen_mov_i64(block.control, marks);
}

Marks follow_with_control(Marks marks)
{
    return marks_or(marks, block.control);
}

bool follow_in_state(TCGArg temp)
{
    struct twin *twin = twin_of(temp);

    return temp == tcgv_ptr_arg(tcg_env) || (twin && twin->in_state);
}

void follow_set_in_state(TCGArg temp)
{
    twin_of(temp)->in_state = true;
}

TCGv_i64 follow_call(void *function, unsigned flags, bool returns, int count,
                     const TCGv_i64 *arguments)
{
    TCGTemp *in[MAX_CALL_IARGS] = {0};
    TCGv_i64 result = returns ? scratch() : NULL;

    for (int i = 0; i < count; i++)
        in[i] = tcgv_i64_temp(or_zero(arguments[i]));
    /* The signature says how many of them are passed. */
    tcg_gen_call7(function, &signatures[flags][returns][count],
                  result ? tcgv_i64_temp(result) : NULL, in[0], in[1], in[2], in[3], in[4], in[5],
                  in[6]);
    return result;
}

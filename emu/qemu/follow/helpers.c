/* Finds the rule for a helper, and makes the code that applies it. */
#include "emit.h"

#include "helpers.h"
#include "tcg/tcg-gvec-desc.h"
#include <fnmatch.h>

/* Those that move no data between registers and memory. Their results are unmarked. */
static const char inert[] =
    "follow lookup_tb_ptr exit_atomic raise_* icebp *single_step pause hlt monitor mwait into "
    "bound? bndck bnd_jmp cr4_testbit lldt ltr load_seg ljmp_* lcall_* lret_* clts sysenter "
    "sysexit rdpid rdpmc in[bwl] out[bwl] check_io bpt_io svm_check_* vmmcall vmload vmsave stgi "
    "clgi skinit flush_page read_cr8 write_crN x[gs]etbv rdpkru wrpkru ldmxcsr update_mxcsr "
    "enter_mmx emms fpush fpop f??cstp ffree_STN fnstcw fldcw fclex fwait";

static bool among(const char *name, const char *patterns)
{
    g_auto(GStrv) each = g_strsplit(patterns, " ", 0);

    for (char **pattern = each; *pattern; pattern++)
        if (!fnmatch(*pattern, name, 0))
            return true;
    return false;
}

static struct rule rule_for(const char *name)
{
    const struct rule *tables[] = {follow_register_rules, follow_xsave_rules, follow_simd_rules};

    if (among(name, inert))
        return (struct rule){0};
    for (int i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct rule *rule = tables[i]; rule->names; rule++)
            if (among(name, rule->names))
                return *rule;
    return (struct rule){.function = follow_no_rule, .flags = OPERANDS};
}

static unsigned type_of_argument(const TCGHelperInfo *info, int index)
{
    return info->typemask >> 3 * (index + 1) & 7;
}

static struct helper *bind_rule(TCGOp *op, unsigned width)
{
    const TCGHelperInfo *info = tcg_call_info(op);
    struct helper *helper = g_new0(struct helper, 1);
    g_autofree char *name = g_strdup(info->name ?: "follow"); /* A plugin's has no name. */

    helper->width = width ?: 16;
    if (among(name, "*_mmx *_[xy]mm")) {
        char *suffix = strrchr(name, '_');
        helper->width = suffix[1] == 'm' ? 8 : suffix[1] == 'y' ? 32 : 16;
        *suffix = 0;
    }
    helper->rule = rule_for(name);
    helper->function = tcg_call_func(op);
    helper->takes_cpu = TCGOP_CALLI(op) && op->args[TCGOP_CALLO(op)] == tcgv_ptr_arg(tcg_env);
    while (type_of_argument(info, helper->takes_cpu + helper->vectors) == dh_typecode_ptr)
        helper->vectors++;
    if (helper->rule.function == follow_no_rule) {
        helper->unruled = follow_unruled_counter(name);
        if (among(name, "pf* pi2f?")) /* 3DNow! */
            helper->width = 8;
    }
    return helper;
}

/* TCG's own vector helpers, for what the host cannot do, have their width in an argument. */
static unsigned width_of(TCGOp *op)
{
    const char *name = tcg_call_info(op)->name ?: "";
    int index = strstr(name, "_dup") ? 1 : TCGOP_CALLI(op) - 1;

    if (!g_str_has_prefix(name, "gvec_"))
        return 0;
    return simd_oprsz(arg_temp(op->args[TCGOP_CALLO(op) + index])->val);
}

static const struct helper *helper_of(TCGOp *op)
{
    static GHashTable *known;
    static GMutex lock;
    const TCGHelperInfo *info = tcg_call_info(op);
    unsigned width = width_of(op);
    void *key = (char *)info + width / 8;

    g_mutex_lock(&lock);
    known = known ?: g_hash_table_new(NULL, NULL);
    struct helper *helper = g_hash_table_lookup(known, key);
    if (!helper)
        g_hash_table_insert(known, key, helper = bind_rule(op, width));
    g_mutex_unlock(&lock);
    return helper;
}

static Marks marks_of_arguments(TCGOp *op, int first)
{
    Marks all = NULL;

    for (int i = first; i < TCGOP_CALLI(op); i++)
        all = marks_or(all, get(op->args[TCGOP_CALLO(op) + i]));
    return all;
}

/* The common helpers that only compute an integer from integers need no call. */
static bool in_line(TCGOp *op, const char *name)
{
    Marks marks;

    if (g_str_has_prefix(name, "cc_compute_")) {
        const char *which = name + strlen("cc_compute_");
        uint64_t bytes = !strcmp(which, "c") ? 1 : !strcmp(which, "all") ? 0x0101 : EACH_BYTE;
        marks = marks_times(marks_folded(marks_indirect(marks_of_arguments(op, 0))), bytes);
    } else if (!strcmp(name, "crc32")) {
        marks = marks_and(marks_spread(marks_of_arguments(op, 0)), low_bytes(4));
    } else if (!strcmp(name, "pdep") || !strcmp(name, "pext")) {
        marks = marks_spread(marks_of_arguments(op, 0));
    } else if (!strcmp(name, "memset")) {
        TCGArg *inputs = op->args + 1;
        TCGv_i64 place = follow_copy_value(inputs[0]);
        tcg_gen_addi_i64(place, place, MARKS);
        CALL_VOID(memset, TCG_CALL_NO_RWG, place, get(inputs[1]), follow_copy_value(inputs[2]));
        marks = NULL;
    } else {
        return false;
    }
    set(op->args[0], marks);
    return true;
}

void follow_helper_call(TCGOp *op, uint64_t instruction)
{
    const char *name = tcg_call_info(op)->name ?: "follow";
    Marks result = NULL;

    if (in_line(op, name))
        return;
    const struct helper *helper = helper_of(op);
    const struct rule *rule = &helper->rule;
    if (rule->function) {
        TCGv_i64 arguments[1 + MAX_OPERANDS] = {number((uintptr_t)helper)};
        int count = MIN(TCGOP_CALLI(op) - helper->takes_cpu, MAX_OPERANDS);
        for (int i = 0; i < count; i++)
            arguments[1 + i] = follow_copy_value(op->args[TCGOP_CALLO(op) + helper->takes_cpu + i]);
        if (rule->flags & (OPERANDS | AFTER))
            follow_store_marks(marks_of_arguments(op, helper->takes_cpu + helper->vectors), tcg_env,
                               STATE(operands), 8);
        if (rule->flags & AFTER) {
            follow_store_marks(number(follow_site_at(instruction)), tcg_env, STATE(site), 8);
            follow_store_marks(follow_load_marks(tcg_env, offsetof(CPUX86State, fpstt), 4), tcg_env,
                               STATE(top), 8);
            emit_after(op);
        }
        result = follow_call(rule->function, rule->flags & AFTER ? 0 : TCG_CALL_NO_RWG,
                             TCGOP_CALLO(op), 1 + count, arguments);
        if (rule->flags & AFTER)
            follow_forget(true);
    }
    for (int i = 0; i < TCGOP_CALLO(op); i++)
        set(op->args[i], marks_and(result, low_bytes(tcg_type_size(arg_temp(op->args[i])->type))));
}

/* All inputs go to all outputs: its result, and the first of its vectors. */
RULE(follow_no_rule)
{
    uint64_t vectors[] = {a, b, c, d, e, f};
    uint8_t mark = fold(state_of(this_env())->operands);

    for (int i = 0; i < helper->vectors; i++)
        mark |= fold_bytes(marks_of(vectors[i]), helper->width);
    if (helper->vectors)
        memset(marks_of(a), mark, helper->width);
    if (mark)
        qatomic_inc(helper->unruled);
    return mark * EACH_BYTE;
}

/* The rules for helpers that name no destination: x87, division, the flags and system registers. */
#include "helpers.h"

#define FLOAT 10 /* bytes in an x87 register */

/* Where a helper reads and writes. The x87 stack is as it was before the helper. */
enum {
    ARGUMENT = 1 << 0,
    VECTORS = 1 << 1,
    RESULT = 1 << 2,
    FLAGS = 1 << 3,
    STATUS = 1 << 4, /* x87's condition codes */
    MEMORY = 1 << 5, /* an x87 number, at the first argument */
    XMM0 = 1 << 6,
    FT = 1 << 7, /* QEMU's x87 operand */
    TOP = 1 << 8,
    SECOND = 1 << 9,
    NTH = 1 << 10, /* by the first argument */
    PUSHED = 1 << 11,
    RAX = 1 << 16, /* and the others, by their numbers */
    RCX = RAX << R_ECX,
    RDX = RAX << R_EDX,
    RBX = RAX << R_EBX,
    R11 = RAX << 11,
};

static uint8_t *stack_marks(CPUX86State *env, int depth)
{
    return marks_of(&env->fpregs[(state_of(env)->top + depth) % 8]);
}

/* The marks of a place that is a plain range of bytes, and their number. */
static uint8_t *bytes_of(CPUX86State *env, uint32_t place, uint64_t argument, unsigned *size)
{
    if (place >= RAX)
        return marks_of(&env->regs[ctz32(place / RAX)]);
    *size = place == XMM0 ? 16 : FLOAT;
    switch (place) {
    case XMM0:
        return marks_of(&env->xmm_regs[0]);
    case FT:
        return marks_of(&env->ft0);
    default:
        return stack_marks(env, place == TOP      ? 0
                                : place == SECOND ? 1
                                : place == NTH    ? argument
                                                  : 7);
    }
}

static uint8_t read_place(const struct helper *helper, uint32_t place, uint64_t a, uint64_t b)
{
    CPUX86State *env = this_env(), *marks = &state_of(env)->marks;
    unsigned size = helper->rule.in ?: helper->width;
    uint8_t memory[FLOAT];

    switch (place) {
    case ARGUMENT:
        return fold(state_of(env)->operands & low_bytes(size));
    case VECTORS:
        return fold_bytes(marks_of(a), size) |
               (helper->vectors > 1 ? fold_bytes(marks_of(b), size) : 0);
    case FLAGS:
        return fold(marks->cc_dst | marks->cc_src | marks->cc_src2) & ~DIRECT;
    case STATUS:
        return marks->fpus;
    case MEMORY:
        follow_get(env, a, memory, FLOAT);
        return fold_bytes(memory, FLOAT);
    default:
        size = MIN(size, 8);
        uint8_t *bytes = bytes_of(env, place, a, &size);
        return fold_bytes(bytes, size);
    }
}

static void write_place(const struct helper *helper, uint32_t place, uint64_t a, uint8_t mark)
{
    CPUX86State *env = this_env(), *marks = &state_of(env)->marks;
    unsigned size = helper->rule.out ?: 8;
    uint8_t memory[FLOAT];

    switch (place) {
    case RESULT:
        break;
    case FLAGS:
        marks->cc_src = (mark & ~DIRECT) * 0x0101;
        marks->cc_dst = marks->cc_src2 = 0;
        break;
    case STATUS:
        marks->fpus = mark & ~DIRECT;
        break;
    case MEMORY:
        follow_put(env, a, memset(memory, mark, FLOAT), FLOAT);
        break;
    default:
        if (place >= RAX && size == 4) /* The upper half becomes zero. */
            marks->regs[ctz32(place / RAX)] = 0;
        uint8_t *bytes = bytes_of(env, place, a, &size);
        memset(bytes, mark, size);
    }
}

/* All places in `to` get the marks of all in `from`. Of integers and vectors, `in` bytes are read
 * and `out` bytes are written.
 */
static RULE(flow)
{
    const struct rule *rule = &helper->rule;
    uint8_t mark = 0;

    for (uint32_t places = rule->from; places; places &= places - 1)
        mark |= read_place(helper, places & -places, a, b);
    if (rule->flags & INDIRECT)
        mark &= ~DIRECT;
    for (uint32_t places = rule->to; places; places &= places - 1)
        write_place(helper, places & -places, a, mark);
    return mark * EACH_BYTE & low_bytes(rule->out ?: 8);
}

static RULE(exchange)
{
    uint8_t top[FLOAT];

    memcpy(top, stack_marks(this_env(), 0), FLOAT);
    memmove(stack_marks(this_env(), 0), stack_marks(this_env(), a), FLOAT);
    memcpy(stack_marks(this_env(), a), top, FLOAT);
    return 0;
}

/* DR4 and DR5 are other names for DR6 and DR7. */
static uint64_t *debug_marks(uint32_t number)
{
    return &state_of(this_env())->marks.dr[number == 4 || number == 5 ? number + 2 : number];
}

static RULE(set_debug)
{
    return *debug_marks(a) = state_of(this_env())->operands;
}

static RULE(get_debug)
{
    return *debug_marks(a);
}

/* The marks of the MSR that ECX names, or a place for them. The last place serves all the rest. */
static uint64_t *msr_marks(CPUX86State *env)
{
    struct follow_cpu *state = state_of(env);
    uint32_t number = env->regs[R_ECX];
    int free = MAX_MSRS - 1;

    for (int i = 0; i < MAX_MSRS - 1; i++) {
        if (!state->msrs[i].marks)
            free = i;
        else if (state->msrs[i].number == number)
            return &state->msrs[i].marks;
    }
    state->msrs[free].number = number;
    return &state->msrs[free].marks;
}

static RULE(write_msr)
{
    struct follow_cpu *state = state_of(this_env());
    uint64_t *marks = msr_marks(this_env());
    uint64_t others = marks == &state->msrs[MAX_MSRS - 1].marks ? *marks : 0;

    *marks = others | deposit64(state->marks.regs[R_EAX], 32, 32, state->marks.regs[R_EDX]);
    return 0;
}

static RULE(read_msr)
{
    uint64_t marks = *msr_marks(this_env());

    state_of(this_env())->marks.regs[R_EAX] = (uint32_t)marks;
    state_of(this_env())->marks.regs[R_EDX] = marks >> 32;
    return 0;
}

#define FLOW(names, from, to, in, out)                                                             \
    {                                                                                              \
        names, flow, in, out, AFTER, from, to                                                      \
    }
#define COMPARE(names, from, to, in, out)                                                          \
    {                                                                                              \
        names, flow, in, out, AFTER | INDIRECT, from, to                                           \
    }
#define X87(names, from, to) FLOW(names, from, to, 0, 0)

const struct rule follow_register_rules[] = {
    FLOW("*divb_AL", RAX | ARGUMENT, RAX, 2, 2),
    FLOW("*divw_AX", RAX | RDX | ARGUMENT, RAX | RDX, 2, 2),
    FLOW("*divl_EAX", RAX | RDX | ARGUMENT, RAX | RDX, 4, 4),
    FLOW("*divq_EAX", RAX | RDX | ARGUMENT, RAX | RDX, 8, 8),
    FLOW("aa[as] da[as]", RAX | FLAGS, RAX | FLAGS, 2, 2),
    FLOW("aa[md]", ARGUMENT, RESULT, 2, 2),
    FLOW("read_eflags", FLAGS, RESULT, 0, 2),
    FLOW("write_eflags", ARGUMENT, FLAGS, 2, 0),
    FLOW("lsl lar ver[rw]", ARGUMENT | FLAGS, RESULT | FLAGS, 2, 4),
    FLOW("rdrand iret_* sysret rsm vmrun", 0, RESULT | FLAGS, 0, 0),
    FLOW("syscall", 0, RCX | R11, 0, 0),
    FLOW("cpuid", 0, RAX | RBX | RCX | RDX, 0, 0),
    FLOW("rdtsc", 0, RAX | RDX, 0, 0),
    {"set_dr", set_debug, 0, 0, AFTER},
    {"get_dr", get_debug, 0, 0, AFTER},
    {"wrmsr", write_msr, 0, 0, AFTER},
    {"rdmsr", read_msr, 0, 0, AFTER},

    FLOW("cvt*ss2si", VECTORS, RESULT, 4, 4),
    FLOW("cvt*ss2sq", VECTORS, RESULT, 4, 8),
    FLOW("cvt*sd2si", VECTORS, RESULT, 8, 4),
    FLOW("cvt*sd2sq", VECTORS, RESULT, 8, 8),
    FLOW("movmskp[sd]", VECTORS, RESULT, 0, 1),
    COMPARE("*comiss", VECTORS, FLAGS, 4, 0),
    COMPARE("*comisd", VECTORS, FLAGS, 8, 0),
    COMPARE("ptest vtestp[sd]", VECTORS, FLAGS, 0, 0),
    COMPARE("pcmpistri", VECTORS, RCX | FLAGS, 0, 4),
    COMPARE("pcmpistrm", VECTORS, XMM0 | FLAGS, 0, 0),
    COMPARE("pcmpestri", VECTORS | RAX | RDX, RCX | FLAGS, 0, 4),
    COMPARE("pcmpestrm", VECTORS | RAX | RDX, XMM0 | FLAGS, 0, 0),

    X87("fld[sl]_FT0 fildl_FT0", ARGUMENT, FT),
    X87("fld[sl]_ST0 fildl*_ST0", ARGUMENT, PUSHED),
    X87("fldt_ST0 fbld_ST0", MEMORY, PUSHED),
    X87("fst[sl]_ST0 fist*_ST0", TOP, RESULT),
    X87("fstt_ST0 fbst_ST0", TOP, MEMORY),
    X87("fld1_ST0 fldl2[te]_ST0 fldpi_ST0 fldl[gn]2_ST0 fldz_ST0", 0, TOP),
    X87("fldz_FT0", 0, FT),
    X87("fmov_ST0_FT0", FT, TOP),
    X87("fmov_FT0_STN", NTH, FT),
    X87("fmov_ST0_STN", NTH, TOP),
    X87("fmov_STN_ST0", TOP, NTH),
    {"fxchg_ST0_STN", exchange, 0, 0, AFTER},
    X87("f*com_ST0_FT0", TOP | FT, STATUS),
    X87("f*comi_ST0_FT0", TOP | FT, FLAGS),
    X87("f*_ST0_FT0", TOP | FT, TOP),
    X87("f*_STN_ST0", TOP | NTH, NTH),
    X87("fchs_ST0 fabs_ST0 f2xm1 frndint", TOP, TOP),
    X87("fsqrt fsin fcos", TOP, TOP | STATUS),
    X87("fxam_ST0", TOP, STATUS),
    X87("fptan fsincos fxtract", TOP, TOP | PUSHED | STATUS),
    X87("fyl2x fyl2xp1 fpatan", TOP | SECOND, SECOND),
    X87("fprem fprem1 fscale", TOP | SECOND, TOP | STATUS),
    FLOW("fnstsw", STATUS, RESULT, 0, 2),
    X87("fninit fldenv", 0, STATUS),
    {0},
};

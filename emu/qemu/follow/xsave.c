/* The rules for saving and restoring the x87 and vector registers. */
#include "helpers.h"

#define LEGACY      (XSTATE_FP_MASK | XSTATE_SSE_MASK)
#define FLOAT       10
#define ENVIRONMENT 14 /* x87's, in 16-bit code; else twice as long */

/* The standard layout: Intel SDM, volume 1, section 13.4. */
enum {
    CONTROL_SIZE = 24,
    MXCSR_AT = 24,
    FLOATS_AT = 32,
    VECTORS_AT = 160,
    HEADER_AT = 512,
    UPPER_HALVES_AT = 576,
    BOUNDS_AT = 960,
};

enum direction {
    SAVE,
    RESTORE,
    RESET
};

static void move(CPUX86State *env, enum direction direction, uint64_t address, void *data,
                 size_t size)
{
    if (direction == SAVE)
        follow_put(env, address, marks_of(data), size);
    else if (direction == RESTORE)
        follow_get(env, address, marks_of(data), size);
    else
        memset(marks_of(data), 0, size);
}

static void move_floats(CPUX86State *env, enum direction direction, uint64_t address,
                        unsigned stride, unsigned top)
{
    for (int i = 0; i < 8; i++)
        move(env, direction, address + i * stride, &env->fpregs[(top + i) % 8], FLOAT);
}

static void move_parts(CPUX86State *env, enum direction direction, uint64_t address, uint64_t parts)
{
    if (parts & XSTATE_FP_MASK)
        move_floats(env, direction, address + FLOATS_AT, 16, env->fpstt);
    for (int i = 0; i < (env->hflags & HF_CS64_MASK ? 16 : 8); i++) {
        if (parts & XSTATE_SSE_MASK)
            move(env, direction, address + VECTORS_AT + 16 * i, &env->xmm_regs[i].ZMM_X(0), 16);
        if (parts & XSTATE_YMM_MASK)
            move(env, direction, address + UPPER_HALVES_AT + 16 * i, &env->xmm_regs[i].ZMM_X(1),
                 16);
    }
    if (parts & XSTATE_BNDREGS_MASK)
        move(env, direction, address + BOUNDS_AT, env->bnd_regs, sizeof(env->bnd_regs));
}

void follow_save_state(CPUX86State *env, uint64_t address, uint64_t parts)
{
    if (parts & XSTATE_FP_MASK)
        follow_put(env, address, NULL, CONTROL_SIZE);
    if (parts & XSTATE_SSE_MASK)
        follow_put(env, address + MXCSR_AT, NULL, 8);
    move_parts(env, SAVE, address, parts);
}

void follow_restore_state(CPUX86State *env, uint64_t address, uint64_t parts, bool has_header)
{
    uint64_t present = parts;

    if (has_header)
        follow_read(env, address + HEADER_AT, &present, sizeof(present));
    move_parts(env, RESTORE, address, parts & present);
    move_parts(env, RESET, address, parts & ~present);
    if (parts & XSTATE_FP_MASK)
        state_of(env)->marks.fpus = 0;
}

/* AMD's "fast FXSAVE" leaves out the vectors. */
static uint64_t fxsave_parts(CPUX86State *env)
{
    bool fast =
        env->efer & MSR_EFER_FFXSR && !(env->hflags & HF_CPL_MASK) && env->hflags & HF_LMA_MASK;

    return env->cr[4] & CR4_OSFXSR_MASK && !fast ? LEGACY : XSTATE_FP_MASK;
}

static RULE(fxsave)
{
    follow_save_state(this_env(), a, fxsave_parts(this_env()));
    return 0;
}

static RULE(fxrstor)
{
    follow_restore_state(this_env(), a, fxsave_parts(this_env()), false);
    return 0;
}

static RULE(xsave)
{
    CPUX86State *env = this_env();
    /* QEMU's XSAVEOPT leaves out only the bounds, and only while they are unused. */
    uint64_t unused = helper->rule.in && !(env->hflags & HF_MPX_IU_MASK) ? XSTATE_BNDREGS_MASK : 0;

    follow_save_state(env, a, b & env->xcr0 & ~unused);
    follow_put(env, a + HEADER_AT, NULL, 8);
    return 0;
}

static RULE(xrstor)
{
    follow_restore_state(this_env(), a, b & this_env()->xcr0, true);
    return 0;
}

static RULE(fstenv)
{
    follow_put(this_env(), a, NULL, ENVIRONMENT << b);
    return 0;
}

static RULE(fsave)
{
    CPUX86State *env = this_env();

    follow_put(env, a, NULL, ENVIRONMENT << b);
    move_floats(env, SAVE, a + (ENVIRONMENT << b), FLOAT, state_of(env)->top);
    return 0;
}

static RULE(frstor)
{
    move_floats(this_env(), RESTORE, a + (ENVIRONMENT << b), FLOAT, this_env()->fpstt);
    return 0;
}

const struct rule follow_xsave_rules[] = {
    {"fxsave", fxsave, 0, 0, AFTER},
    {"fxrstor", fxrstor, 0, 0, AFTER},
    {"xsave", xsave, 0, 0, AFTER},
    {"xsaveopt", xsave, 1, 0, AFTER},
    {"xrstor", xrstor, 0, 0, AFTER},
    {"fstenv", fstenv, 0, 0, AFTER},
    {"fsave", fsave, 0, 0, AFTER},
    {"frstor", frstor, 0, 0, AFTER},
    {0},
};

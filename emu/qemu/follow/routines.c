/* Named routines: notices their calls and returns. outputs.c does what they ask for. */
#include "emit.h"

#include "exec/cpu-common.h"
#include "exec/exec-all.h"
#include "exec/translator.h"
#include "outputs.h"

#define FILTER_SIZE 4096
/* How far below a call's return address its callees may be. Linux's stacks lie 20 KiB apart. */
#define USER_DEPTH   (1 << 20)
#define KERNEL_DEPTH (12 << 10)

static QLIST_HEAD(, call) open_calls;
/* How many are open, by the place of their return address. A return looks here in line. */
static uint64_t waiting[FILTER_SIZE];
static QemuSpin lock;

static bool in_user_mode(CPUX86State *env)
{
    return (env->hflags & HF_CPL_MASK) == 3;
}

static uint64_t space_of(CPUX86State *env)
{
    return in_user_mode(env) ? env->cr[3] & TARGET_PAGE_MASK : 0;
}

/* What tells stacks apart, beside their addresses. Linux moves its own from CPU to CPU. */
static uint64_t thread_of(CPUX86State *env)
{
    if (in_user_mode(env))
        return env->segs[R_FS].base;
    return (int64_t)env->regs[R_ESP] < 0 ? 0 : env_cpu(env)->cpu_index;
}

/* Removes an open call that returns from here: one of `routine`, or of any if that is NULL. */
static struct call *take(CPUX86State *env, const struct routine *routine)
{
    struct call *call;

    qemu_spin_lock(&lock);
    QLIST_FOREACH(call, &open_calls, link)
    {
        if (call->slot == env->regs[R_ESP] && call->space == space_of(env) &&
            (!routine || call->routine == routine)) {
            QLIST_REMOVE(call, link);
            waiting[call->slot / 8 % FILTER_SIZE]--;
            break;
        }
    }
    qemu_spin_unlock(&lock);
    return call;
}

/* What a routine returns to another that is named is no finished output. */
static bool is_nested(CPUX86State *env, const struct call *inner)
{
    uint64_t depth = in_user_mode(env) ? USER_DEPTH : KERNEL_DEPTH, target;
    struct call *outer;

    qemu_spin_lock(&lock);
    QLIST_FOREACH(outer, &open_calls, link)
    {
        /* A call that longjmp has left soon loses its return address. */
        if (clears(outer->routine) && outer->space == inner->space &&
            outer->thread == inner->thread && outer->slot - inner->slot < depth &&
            (outer->slot != inner->slot || outer->site != inner->site) &&
            follow_read(env, outer->slot, &target, 8) && target == outer->target)
            break;
    }
    qemu_spin_unlock(&lock);
    return outer;
}

static void entered(CPUX86State *env, struct routine *routine, uint64_t site, uint64_t carrying)
{
    static const int registers[] = {R_EDI, R_ESI, R_EDX, R_ECX, 8, 9}; /* System V's order */
    const int in_registers = ARRAY_SIZE(registers);

    if (routine->on_entry && routine->action != ACTION_STOP && !carrying) {
        follow_activate(); /* The rest of this block would drop the marks. */
        cpu_loop_exit_restore(env_cpu(env), GETPC());
    }
    follow_end_call(take(env, routine));

    struct call *call = g_new0(struct call, 1);
    call->routine = routine;
    call->site = site;
    call->slot = env->regs[R_ESP];
    call->space = space_of(env);
    call->thread = thread_of(env);
    follow_read(env, call->slot, &call->target, 8);
    for (int i = 0; i < ARGUMENTS; i++) {
        if (i < in_registers)
            call->arguments[i] = env->regs[registers[i]];
        else
            follow_read(env, call->slot + 8 * (i + 1 - in_registers), &call->arguments[i], 8);
    }
    if (clears(routine) && is_nested(env, call)) {
        follow_end_call(call);
        return;
    }
    follow_begin_call(env, call);
    if (routine->on_entry) {
        follow_act(env, call);
        follow_end_call(call);
        return;
    }
    qemu_spin_lock(&lock);
    QLIST_INSERT_HEAD(&open_calls, call, link);
    waiting[call->slot / 8 % FILTER_SIZE]++;
    qemu_spin_unlock(&lock);
}

static void left(uint64_t count, CPUX86State *env, uint64_t target)
{
    for (struct call *call; (call = take(env, NULL)); follow_end_call(call)) {
        call->arguments[FROM_RESULT] = env->regs[R_EAX];
        if (call->target == target)
            follow_act(env, call);
    }
}

static bool starts_here(const struct routine *routine, uint64_t address, const uint8_t *code)
{
    if (!routine->window_size)
        return routine->address == address;
    return code && routine->address == address % PAGE &&
           !memcmp(code - address % PAGE + routine->window_start, routine->window,
                   routine->window_size);
}

void follow_gen_block(DisasContextBase *block)
{
    if (!follow_shared)
        return;
    follow_begin_block(block->pc_first, block->host_addr[0]);
    uint32_t count = qatomic_load_acquire(&follow_shared->routine_count);
    /* Last first, so that they leave their list in the order in which they were named. */
    for (uint32_t i = block->tb->flags & HF_CS64_MASK ? count : 0; i--;) {
        struct routine *routine = &follow_shared->routines[i];
        if (starts_here(routine, block->pc_first, block->host_addr[0]))
            CALL_VOID(entered, 0, ENV, number((uintptr_t)routine),
                      number(follow_site_at(block->pc_first)),
                      number(block->tb->cflags & CF_FOLLOW));
    }
}

/* The return address has been pushed. */
void follow_gen_call(DisasContextBase *block)
{
    if (block->tb->cflags & CF_FOLLOW)
        CALL_VOID(follow_called, TCG_CALL_NO_RWG, ENV, follow_stack_pointer(),
                  number(follow_site_at(block->pc_next)));
}

/* The return address has been read, and is still on the stack. */
void follow_gen_return(DisasContextBase *block, TCGTemp *target)
{
    if (block->tb->cflags & CF_FOLLOW)
        CALL_VOID(follow_returned, TCG_CALL_NO_RWG, ENV, follow_stack_pointer());
    if (follow_shared) {
        TCGv_i64 count = tcg_temp_new_i64();
        tcg_gen_andi_i64(count, follow_stack_pointer(), (FILTER_SIZE - 1) * sizeof(waiting[0]));
        tcg_gen_addi_i64(count, count, (uintptr_t)waiting);
        tcg_gen_ld_i64(count, (TCGv_ptr)count, 0);
        CALL_VOID(left, TCG_CALL_IF_FIRST, count, ENV, temp_tcgv_i64(target));
    }
}

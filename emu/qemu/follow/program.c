/* Following in a single program: its address space, its threads and its signals. */
#include "engine.h"

#include "exec/cpu_ldst.h"
#include "exec/page-protection.h"
#include "program.h"
#include "qemu/error-report.h"
#include "user/guest-base.h"
#include "user/page-protection.h"

const char *follow_path;

void *follow_map_area(const char *path, void *after_shared, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    void *area = mmap((void *)PROGRAM_AREA, size, PROT_READ | PROT_WRITE, flags, -1, 0);

    if (area == MAP_FAILED) {
        error_report("-follow: cannot reserve addresses for the marks: %s", strerror(errno));
        exit(EXIT_FAILURE);
    }
    madvise(area, size, MADV_DONTDUMP);
    madvise(area, size, MADV_NOHUGEPAGE);
    follow_path = g_strdup(path);
    reserved_va = GUEST_END - 1;
    return area;
}

uint64_t follow_cell(CPUX86State *env, uint64_t address)
{
    return address < GUEST_END ? address : NO_CELL;
}

bool follow_peek(CPUX86State *env, uint64_t address, void *data, size_t size)
{
    bool readable = address < GUEST_END && page_get_flags(address) & PAGE_READ;

    if (readable)
        memcpy(data, (void *)address, size);
    return readable;
}

void follow_helper_stored(CPUState *cpu, uint64_t address, MemOpIdx access)
{
    follow_clear_cells(address, memop_size(get_memop(access)));
}

/* Threads take turns, so that each stop is told apart. */
void follow_stop(unsigned routine)
{
    while (qatomic_cmpxchg(&follow_cells.area->stopped_at, 0, routine + 1))
        sched_yield();
    tgkill(getpid(), gettid(), SIGSTOP);
    qatomic_set(&follow_cells.area->stopped_at, 0);
}

struct arrival follow_arrival(CPUX86State *env)
{
    bool mapped = page_get_flags(env->eip - 1) & PAGE_READ;
    uint32_t site = follow_site(env->eip - 1, mapped ? (const uint8_t *)env->eip - 1 : NULL);

    return (struct arrival){env, site, ENTRY_INPUT};
}

void follow_program_loaded(CPUState *cpu, uint64_t strings, uint64_t end)
{
    if (!follow_shared)
        return;
    if (guest_base) {
        error_report("-follow: the lowest terabyte of addresses is not free");
        exit(EXIT_FAILURE);
    }
    follow_search(&(struct arrival){cpu_env(cpu), 0, ENTRY_INPUT}, strings, end - strings);
}

/* Tells the harness where this thread's registers are. */
void follow_publish(CPUX86State *env)
{
    struct area *area = follow_cells.area;
    uint64_t me = gettid();

    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < MAX_THREADS; i++) {
            uint64_t id = qatomic_read(&area->threads[i].id);
            bool take = round == 0 ? id == me : round == 1 ? !id : tgkill(getpid(), id, 0) < 0;
            if (take && qatomic_cmpxchg(&area->threads[i].id, id, me) == id) {
                area->threads[i].state = (uintptr_t)env;
                return;
            }
        }
    }
}

void follow_thread_starts(CPUState *cpu)
{
    if (follow_shared)
        follow_publish(cpu_env(cpu));
}

void follow_thread_copied(CPUState *to, CPUState *from)
{
    if (follow_shared)
        *state_of(cpu_env(to)) = *state_of(cpu_env(from));
}

/* The order of Linux's struct sigcontext. */
static const int saved[] = {8,     9,     10,    11,    12,    13,    14,   15,
                            R_EDI, R_ESI, R_EBP, R_EBX, R_EDX, R_EAX, R_ECX};

void follow_signal_delivered(CPUState *cpu, uint64_t context, uint64_t vectors)
{
    CPUX86State *env = cpu_env(cpu), *marks = &state_of(env)->marks;

    if (!following())
        return;
    follow_settle_writes();
    state_of(env)->site = 0;
    for (int i = 0; i < ARRAY_SIZE(saved); i++)
        follow_put(env, context + 8 * i, marks_of(&env->regs[saved[i]]), 8);
    follow_save_state(env, vectors, env->xcr0);
    marks->regs[R_EAX] = marks->regs[R_EDI] = marks->regs[R_ESI] = marks->regs[R_EDX] = 0;
}

void follow_signal_returned(CPUState *cpu, uint64_t context, uint64_t vectors)
{
    CPUX86State *env = cpu_env(cpu);

    if (!following())
        return;
    for (int i = 0; i < ARRAY_SIZE(saved); i++)
        follow_get(env, context + 8 * i, marks_of(&env->regs[saved[i]]), 8);
    if (vectors)
        follow_restore_state(env, vectors, env->xcr0, true);
}

#include "payload/hypercrypt/svm/cores.h"

#include "firmware/cpu/apic.h"
#include "firmware/cpu/smp.h"
#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/svm/switch.h"
#include "payload/hypercrypt/svm/x2apic.h"

#define CPUID_SIZES        0x80000008
#define SIZES_MORE_THREADS 0xff
#define APIC_BASE_BOOT     0x100

/* APM 3.1. Linux sets these too, and an emulator empties its TLB whenever one changes. */
#define CR0_WP           0x010000
#define CR4_PSE_PGE      0x000090
#define CR4_SMEP_SMAP    0x300000
#define CPUID_STRUCTURED 7
#define EBX_SMEP_SMAP    (1 << 7 | 1 << 20)

#define SPINS 100

struct core *cores;
unsigned core_count;
_Atomic uint64_t cores_idle_time;

static uint32_t asid_count;
static _Atomic unsigned helpers, halted;
static _Atomic uint64_t last_halt;
static _Atomic uint32_t sleepers;
static _Atomic uint64_t holder; /* of the lock: its own_mark(), or 0 */
static _Atomic uint64_t unmappings;

void cores_prepare(void)
{
    core_count = (cpuid(CPUID_SIZES).ecx & SIZES_MORE_THREADS) + 1;
    if (core_count > SMP_MOST_HELPERS + 1)
        refuse("there are more than # cores", SMP_MOST_HELPERS + 1);
    asid_count = cpuid(CPUID_SVM).ebx;
    cores = memory_take(core_count * sizeof *cores);
}

static void match_guest_paging(void)
{
    uint64_t cr4 = CR4_PSE_PGE | (~cpuid(CPUID_STRUCTURED).ebx & EBX_SMEP_SMAP ? 0 : CR4_SMEP_SMAP);

    __asm__ volatile("mov %%cr0, %%rax; or %0, %%rax; mov %%rax, %%cr0;"
                     "mov %%cr4, %%rax; or %1, %%rax; mov %%rax, %%cr4"
                     :
                     : "i"(CR0_WP), "r"(cr4)
                     : "rax", "memory");
}

struct core *core_join(void)
{
    uint64_t apic_base = rdmsr(MSR_APIC_BASE);
    unsigned number = apic_base & APIC_BASE_BOOT ? 0 : ++helpers;

    if (number >= core_count)
        halt_forever(); /* in another socket; the guest cannot start it */
    struct core *self = &cores[number];
    wrmsr(MSR_EFER, rdmsr(MSR_EFER) | EFER_SVME | EFER_NXE);
    __asm__ volatile("clgi");
    /* APM 15.30.1: from now on an INIT is an exception, and no chipset can switch A20. */
    wrmsr(MSR_VM_CR, rdmsr(MSR_VM_CR) | VM_CR_R_INIT | VM_CR_DIS_A20M);
    wrmsr(MSR_VM_HSAVE_PA, (uintptr_t)self->host_state);
    wrmsr(MSR_APIC_BASE, apic_base | APIC_BASE_ENABLE | APIC_BASE_X2APIC);
    match_guest_paging();
    self->apic_id = rdmsr(X2APIC_ID);
    self->start = number ? CORE_IN_INIT : CORE_RUNS;
    return self;
}

/* Different on each core that has joined, and 0 until then. */
static uint64_t own_mark(void)
{
    return rdmsr(MSR_VM_HSAVE_PA);
}

static struct core *own_core(void)
{
    return (struct core *)(own_mark() - offsetof(struct core, host_state));
}

/* At most one of our NMIs is on its way to a core, so any further one is the guest's. */
void core_kick(struct core *core)
{
    if (!__atomic_exchange_n(&core->kicked, true, __ATOMIC_SEQ_CST))
        wrmsr(X2APIC_ICR, (uint64_t)core->apic_id << ICR_DESTINATION_AT | ICR_ASSERT | ICR_NMI);
}

uint8_t core_halt(struct core *self, bool interrupts)
{
    last_halt = __builtin_ia32_rdtsc();
    halted++;
    unsigned woken = switch_halt(interrupts);
    uint64_t since = last_halt, now = __builtin_ia32_rdtsc();
    if (halted-- == core_count && now > since)
        cores_idle_time += now - since;

    if (woken & WOKEN_BY_NMI && !__atomic_exchange_n(&self->kicked, false, __ATOMIC_SEQ_CST))
        self->guest_nmi = true;
    return woken;
}

/*
 * An emulated core can lose its host CPU for many milliseconds, so a core that waits for another
 * spins only briefly, and then halts. Whoever changes what it waits for calls wake_sleepers().
 */
static void wait_until(bool (*done)(void))
{
    for (unsigned i = 0; i < SPINS; i++, cpu_relax())
        if (done())
            return;

    unsigned number = own_core() - cores;
    sleepers |= 1u << number;
    while (!done())
        core_halt(&cores[number], false);
    sleepers &= ~(1u << number);
}

static void wake_sleepers(void)
{
    for (uint32_t left = sleepers; left; left &= left - 1)
        core_kick(&cores[__builtin_ctz(left)]);
}

static bool take_lock(void)
{
    return !holder && __atomic_compare_exchange_n(&holder, &(uint64_t){0}, own_mark(), false,
                                                  __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

void cores_lock(void)
{
    wait_until(take_lock);
}

void cores_unlock(void)
{
    holder = 0;
    wake_sleepers();
}

void cores_seize(void)
{
    if (!own_mark())
        return;
    own_core()->in_guest = false; /* or the holder might wait for this core to leave the guest */
    wake_sleepers();
    if (holder != own_mark())
        cores_lock();
}

/* APM 15.16: a fresh address-space ID does for a flush, until they run out. */
static void forget_translations(struct vmcb *vmcb)
{
    if (!vmcb->asid || ++vmcb->asid == asid_count) {
        vmcb->asid = 1;
        vmcb->tlb_control = FLUSH_WHOLE_TLB;
    }
}

void core_enter_guest(struct core *self)
{
    self->in_guest = true; /* first, so that a flush either sees this or is seen below */
    uint64_t latest = unmappings;
    if (self->flushed != latest) {
        forget_translations(&self->vmcb);
        self->flushed = latest;
        wake_sleepers();
    }
    switch_to_guest(&self->vmcb, &self->registers);
    self->in_guest = false;
    self->vmcb.tlb_control = 0;
    wake_sleepers();
}

bool cores_in_guest(void)
{
    for (unsigned i = 0; i < core_count; i++)
        if (cores[i].in_guest)
            return true;
    return false;
}

static bool is_stale(const struct core *core)
{
    return core->in_guest && core->flushed != unmappings;
}

static bool all_flushed(void)
{
    for (unsigned i = 0; i < core_count; i++)
        if (is_stale(&cores[i]))
            return false;
    return true;
}

void cores_flush(void)
{
    unmappings++;
    for (unsigned i = 0; i < core_count; i++)
        if (is_stale(&cores[i]))
            core_kick(&cores[i]);
    wait_until(all_flushed);
}

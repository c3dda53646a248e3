/* The guest's MSRs. Any that is not named here reads as zero and ignores writes. */
#include "firmware/cpu/apic.h"
#include "firmware/lib/string.h"
#include "payload/hypercrypt/devices/interrupts.h"
#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/svm/vcpu.h"
#include "payload/hypercrypt/svm/x2apic.h"

/* APM appendix A. */
#define MSR_TSC     0x010
#define MSR_PAT     0x277
#define PAT_INVALID 0xf8f8f8f8f8f8f8f8
#define EFER_GUEST  0xd01 /* SCE, LME, LMA and NXE */

/* APM 15.11: two bits for each MSR, in three blocks. */
#define MAP_SIZE      0x2000
#define MSRS_IN_BLOCK 0x2000
#define READ          1
#define WRITE         2

#define CLUSTER_BITS 4
#define CLUSTER_AT   16

static const struct {
    uint32_t first, last, allowed;
} direct[] = {
    {MSR_TSC, MSR_TSC, READ},
    {MSR_APIC_BASE, MSR_APIC_BASE, READ},
    {0x048, 0x049, READ | WRITE}, /* speculation controls */
    {0x174, 0x176, READ | WRITE}, /* SYSENTER */
    {X2APIC_FIRST, X2APIC_EOI - 1, READ | WRITE},
    {X2APIC_EOI + 1, X2APIC_ERROR_STATUS, READ | WRITE},
    {X2APIC_TIMER, X2APIC_TIMER, READ | WRITE},
    {X2APIC_THERMAL, X2APIC_ERROR, READ},
    {X2APIC_TIMER_INITIAL, X2APIC_LAST, READ | WRITE},
    {0xc0000081, 0xc0000084, READ | WRITE}, /* SYSCALL */
    {0xc0000100, 0xc0000103, READ | WRITE}, /* FS and GS bases, and TSC_AUX */
};

uintptr_t msr_map(void)
{
    uint8_t *map = memset(memory_take(MAP_SIZE), 0xff, MAP_SIZE);

    for (size_t i = 0; i < ARRAY_SIZE(direct); i++)
        for (uint32_t msr = direct[i].first; msr <= direct[i].last; msr++) {
            uint32_t index = msr % MSRS_IN_BLOCK + (msr < MSRS_IN_BLOCK ? 0 : MSRS_IN_BLOCK);
            map[index / 4] &= ~(direct[i].allowed << index % 4 * 2);
        }
    return (uintptr_t)map;
}

static bool is_addressed(const struct core *self, const struct core *core, uint64_t command)
{
    uint32_t to = command >> ICR_DESTINATION_AT, id = core->apic_id;

    switch (command & ICR_SHORTHAND) {
    case ICR_SELF:
        return core == self;
    case ICR_ALL:
        return true;
    case ICR_OTHERS:
        return core != self;
    }
    if (to == UINT32_MAX)
        return true;
    if (command & ICR_LOGICAL) /* APM 16.14 */
        return to >> CLUSTER_AT == id >> CLUSTER_BITS && to >> id % (1 << CLUSTER_BITS) & 1;
    return to == id;
}

/* Only ordinary interrupts reach the hardware. */
static void send_ipi(struct core *self, uint64_t command)
{
    uint32_t mode = command & ICR_MODE;

    if (mode == ICR_FIXED) {
        uint64_t fields = ~0ull << ICR_DESTINATION_AT | ICR_SHORTHAND | ICR_LOGICAL | ICR_VECTOR;
        wrmsr(X2APIC_ICR, command & fields);
        return;
    }
    for (struct core *core = cores; core < cores + core_count; core++) {
        if (!is_addressed(self, core, command))
            continue;
        if (mode == ICR_NMI)
            core->guest_nmi = true;
        else if (mode == ICR_INIT && command & ICR_ASSERT)
            core->start = CORE_IN_INIT;
        else if (mode == ICR_STARTUP)
            __atomic_compare_exchange_n(&core->start, &(int){CORE_IN_INIT}, command & ICR_VECTOR,
                                        false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
        core_kick(core);
    }
}

/* A reserved bit would raise an exception in the hypervisor. */
static void set_local_vector(uint32_t msr, uint32_t entry)
{
    uint32_t fields = ICR_VECTOR | ICR_MODE | LVT_MASKED;

    if (msr == X2APIC_LINT0 || msr == X2APIC_LINT1)
        fields |= LVT_PIN;
    wrmsr(msr, interrupts_tamed(entry & fields));
}

static bool write_msr(struct core *self, uint32_t msr, uint64_t value)
{
    struct vmcb *vmcb = &self->vmcb;

    switch (msr) {
    case MSR_EFER:
        if (value & ~EFER_GUEST || (vmcb->cr0 & CR0_PG && (value ^ vmcb->efer) & EFER_LME))
            return false;
        vmcb->efer = (value & ~EFER_LMA) | (vmcb->efer & EFER_LMA) | EFER_SVME;
        break;
    case MSR_PAT:
        if (value & PAT_INVALID)
            return false;
        vmcb->pat = value;
        break;
    case X2APIC_EOI: /* so that a guest that only computes exits at each tick, and can be drained */
        wrmsr(X2APIC_EOI, 0);
        break;
    case X2APIC_ICR:
        send_ipi(self, value);
        break;
    case X2APIC_THERMAL ... X2APIC_ERROR:
        set_local_vector(msr, value);
        break;
    }
    return true;
}

bool emulate_msr(struct core *self)
{
    struct vmcb *vmcb = &self->vmcb;
    uint32_t msr = self->registers.rcx;

    if (vmcb->exit_info1)
        return write_msr(self, msr, self->registers.rdx << 32 | (uint32_t)vmcb->rax);
    uint64_t value = msr == MSR_EFER ? vmcb->efer & ~EFER_SVME : msr == MSR_PAT ? vmcb->pat : 0;
    vmcb->rax = (uint32_t)value;
    self->registers.rdx = value >> 32;
    return true;
}

#include "payload/hypercrypt/svm/vcpu.h"

#include "firmware/lib/string.h"
#include "payload/hypercrypt/devices/interrupts.h"
#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/paging/window.h"
#include "payload/hypercrypt/svm/idle.h"
#include "payload/hypercrypt/svm/instruction.h"

/* APM 14.1.3: the state after INIT. */
#define CR0_ET      0x10
#define DR6_INITIAL 0xffff0ff0
#define PAT_INITIAL 0x0007040600070406
#define REAL_LIMIT  0xffff
#define REAL_CODE   0x9b
#define REAL_DATA   0x93

/* APM 13.1.1: DR0 to DR3, and DR7, for which DR5 is another name. */
#define DEBUG_READS  0xaf
#define DEBUG_WRITES 0xaf

#define INTERCEPTS                                                                                 \
    (INTERCEPT(EXIT_NMI) | INTERCEPT(EXIT_SMI) | INTERCEPT(EXIT_INIT) | INTERCEPT(EXIT_CPUID) |    \
     INTERCEPT(EXIT_INVD) | INTERCEPT(EXIT_HLT) | INTERCEPT(EXIT_INVLPGA) | INTERCEPT(EXIT_PORT) | \
     INTERCEPT(EXIT_MSR) | INTERCEPT(EXIT_SHUTDOWN) | INTERCEPT(EXIT_VMRUN) |                      \
     INTERCEPT(EXIT_VMMCALL) | INTERCEPT(EXIT_VMLOAD) | INTERCEPT(EXIT_VMSAVE) |                   \
     INTERCEPT(EXIT_STGI) | INTERCEPT(EXIT_CLGI) | INTERCEPT(EXIT_SKINIT) |                        \
     INTERCEPT(EXIT_MONITOR) | INTERCEPT(EXIT_MWAIT))

/* Not every CPU reports an instruction's length, so these are taken to have no prefixes. */
#define HLT_SIZE    1
#define OPCODE_SIZE 2 /* of CPUID, INVD, RDMSR and WRMSR */

static uintptr_t msrs, ports;

void vcpus_prepare(void)
{
    msrs = msr_map();
    ports = port_map();
}

void vcpu_reset(struct core *self)
{
    struct vmcb *vmcb = memset(&self->vmcb, 0, sizeof self->vmcb);

    vmcb->intercepts = INTERCEPTS;
    vmcb->dr_reads = DEBUG_READS;
    vmcb->dr_writes = DEBUG_WRITES;
    vmcb->port_map = ports;
    vmcb->msr_map = msrs;
    vmcb->nested_paging = true;
    vmcb->nested_cr3 = memory_nested_root();
    self->flushed = UINT64_MAX; /* so that it gets an address-space ID and an empty TLB */

    vmcb->cs = (struct segment){.attributes = REAL_CODE, .limit = REAL_LIMIT};
    vmcb->ds = vmcb->es = vmcb->ss = (struct segment){.attributes = REAL_DATA, .limit = REAL_LIMIT};
    vmcb->gdtr = vmcb->idtr = (struct segment){.limit = REAL_LIMIT};
    vmcb->efer = EFER_SVME;
    vmcb->cr0 = CR0_ET;
    vmcb->dr6 = DR6_INITIAL;
    vmcb->dr7 = DR7_FIXED;
    vmcb->pat = PAT_INITIAL;
    vmcb->rflags = RFLAGS_FIXED;
    self->registers = (struct registers){0};
    memset(self->debug_addresses, 0, sizeof self->debug_addresses);
    self->debug_control = 0;
}

/* A real INIT would clear the key, and a real start-up IPI run the guest outside the hypervisor. */
static void await_startup(struct core *self)
{
    int page;

    while ((page = self->start) == CORE_IN_INIT)
        core_halt(self, false);
    vcpu_reset(self);
    self->vmcb.cs.base = page * PAGE_SIZE;
    self->vmcb.cs.selector = page * PAGE_SIZE / 16;
    self->guest_nmi = false;
    __atomic_compare_exchange_n(&self->start, &page, CORE_RUNS, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
}

/* What to inject, so that an event whose delivery was cut short still arrives. */
static uint64_t resume_event(uint64_t event)
{
    unsigned vector = event & EVENT_VECTOR;

    /* An instruction that raises its own event simply runs again. */
    if (!(event & EVENT_VALID) || (event & EVENT_TYPE) == EVENT_SOFTWARE ||
        vector == VECTOR_BREAKPOINT || vector == VECTOR_OVERFLOW)
        return 0;
    /* QEMU calls every event an exception. */
    if (vector == VECTOR_NMI)
        return EVENT_VALID | EVENT_NMI | vector;
    return vector < VECTOR_FIRST_INTERRUPT ? event : EVENT_VALID | EVENT_INTERRUPT | vector;
}

static void enter(struct core *self)
{
    struct vmcb *vmcb = &self->vmcb;

    if (!vmcb->event && __atomic_exchange_n(&self->guest_nmi, false, __ATOMIC_SEQ_CST))
        vmcb->event = EVENT_VALID | EVENT_NMI | VECTOR_NMI;
    /* QEMU can deliver an injected interrupt twice, unless an exit follows it at once. */
    if (self->guest_nmi || (vmcb->event && (vmcb->event & EVENT_TYPE) == EVENT_INTERRUPT))
        core_kick(self);

    core_enter_guest(self);
    vmcb->event = resume_event(vmcb->unfinished_event);
}

static bool nested_fault(struct core *self)
{
    uint64_t address = self->vmcb.exit_info2;

    return window_fault(address, self->vmcb.exit_info1 & FAULT_ON_FETCH) ||
           memory_pass_through(address) || interrupts_write(self, address);
}

static bool with_lock(bool (*handler)(struct core *), struct core *self)
{
    cores_lock();
    bool allowed = handler(self);
    cores_unlock();
    return allowed;
}

/* False raises a general-protection fault. */
static bool answer(struct core *self)
{
    struct vmcb *vmcb = &self->vmcb;

    switch (vmcb->exit_code) {
    case EXIT_NESTED_FAULT:
        return with_lock(nested_fault, self);
    case EXIT_NMI:
        core_halt(self, false); /* takes the NMI, which is still pending */
        return true;
    case EXIT_HLT:
        instruction_complete(vmcb, HLT_SIZE);
        idle(self);
        return true;
    case EXIT_READ_DR ... EXIT_EXCEPTION - 1:
        return with_lock(emulate_debug_register, self);
    case EXIT_CPUID:
        emulate_cpuid(self);
        instruction_complete(vmcb, OPCODE_SIZE);
        return true;
    case EXIT_INVD: /* it would drop our writes too */
        instruction_complete(vmcb, OPCODE_SIZE);
        return true;
    case EXIT_MSR:
        if (!emulate_msr(self))
            return false;
        instruction_complete(vmcb, OPCODE_SIZE);
        return true;
    case EXIT_PORT:
        if (!with_lock(emulate_port, self))
            return false;
        instruction_complete(vmcb, vmcb->exit_info2 - vmcb->rip);
        return true;
    case EXIT_INVLPGA:
    case EXIT_VMRUN ... EXIT_MWAIT:
        vmcb->event = EVENT_VALID | EVENT_EXCEPTION | VECTOR_INVALID_OPCODE;
        return true;
    case EXIT_SHUTDOWN:
        cores_lock();
        reset_machine();
    default: /* an SMI or an INIT, either of which leads out of the hypervisor */
        cores_lock();
        window_abandon();
        say("stopped: exit #", vmcb->exit_code);
        halt_forever();
    }
}

void vcpu_run(struct core *self)
{
    for (;;) {
        idle_drain();
        while (self->start != CORE_RUNS)
            await_startup(self);
        enter(self);
        if (!answer(self))
            self->vmcb.event = EVENT_VALID | EVENT_EXCEPTION | EVENT_ERROR_CODE | VECTOR_PROTECTION;
    }
}

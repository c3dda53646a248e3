/* The CPU that the guest sees (APM volume 3, appendix E). */
#include "payload/hypercrypt/svm/vcpu.h"

#define ECX_MONITOR      (1 << 3)
#define ECX_TSC_DEADLINE (1 << 24)
#define ECX_OSXSAVE      (1 << 27)
#define ECX_HYPERVISOR   (1u << 31)
#define EDX_MCE_MTRR_MCA (1 << 7 | 1 << 12 | 1 << 14)

#define CPUID_STRUCTURED 7
#define ECX_OSPKE        (1 << 4)
#define CR4_PKE          (1 << 22)

/*
 * Without interrupt remapping, Linux keeps the x2APIC only under a hypervisor that it knows. So
 * this is KVM's interface (Linux, Documentation/virt/kvm/x86/cpuid.rst), with none of its features.
 */
#define CPUID_HYPERVISOR      0x40000000
#define CPUID_HYPERVISOR_LAST 0x4fffffff
#define KVM_SIGNATURE         0x4b4d564b, 0x564b4d56, 0x4d

void emulate_cpuid(struct core *self)
{
    uint32_t leaf = self->vmcb.rax, subleaf = self->registers.rcx;
    struct cpuid r;

    __asm__ volatile("cpuid"
                     : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx)
                     : "a"(leaf), "c"(subleaf));
    switch (leaf) {
    case CPUID_FEATURES:
        r.ecx &= ~(ECX_MONITOR | ECX_TSC_DEADLINE | ECX_OSXSAVE);
        r.ecx |= ECX_HYPERVISOR | (self->vmcb.cr4 & CR4_OSXSAVE ? ECX_OSXSAVE : 0);
        r.edx &= ~EDX_MCE_MTRR_MCA;
        break;
    case CPUID_STRUCTURED:
        r.ecx |= !subleaf && self->vmcb.cr4 & CR4_PKE ? ECX_OSPKE : 0;
        break;
    case CPUID_EXT_FEATURES:
        r.ecx &= ~(CPUID_EXT_ECX_SVM | CPUID_EXT_ECX_SKINIT);
        r.edx &= ~EDX_MCE_MTRR_MCA;
        break;
    case CPUID_HYPERVISOR:
        r = (struct cpuid){CPUID_HYPERVISOR + 1, KVM_SIGNATURE};
        break;
    case CPUID_HYPERVISOR + 1 ... CPUID_HYPERVISOR_LAST:
    case CPUID_SVM:
        r = (struct cpuid){0};
        break;
    }
    self->vmcb.rax = r.eax;
    self->registers.rbx = r.ebx;
    self->registers.rcx = r.ecx;
    self->registers.rdx = r.edx;
}

/* HyperCrypt: a thin hypervisor under which all of Linux's RAM but a small window is encrypted. */
#include "firmware/boot/multiboot.h"
#include "firmware/cpu/smp.h"
#include "firmware/cpu/traps.h"
#include "firmware/drivers/console.h"
#include "firmware/platform/clock.h"
#include "firmware/platform/iommu.h"
#include "firmware/platform/pci.h"
#include "payload/hypercrypt/boot.h"
#include "payload/hypercrypt/devices/bus.h"
#include "payload/hypercrypt/devices/interrupts.h"
#include "payload/hypercrypt/key/key.h"
#include "payload/hypercrypt/linux.h"
#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/paging/window.h"
#include "payload/hypercrypt/svm/idle.h"
#include "payload/hypercrypt/svm/vcpu.h"
#include "payload/hypercrypt/svm/x2apic.h"

#define CORES_TIMEOUT_MS 30000

static _Atomic unsigned cores_with_key;

static void check_cpu(void)
{
    if (!(cpuid(CPUID_EXT_FEATURES).ecx & CPUID_EXT_ECX_SVM) || rdmsr(MSR_VM_CR) & VM_CR_SVMDIS)
        refuse("the CPU has no SVM, or the firmware has turned it off", 0);
    if (!(cpuid(CPUID_SVM).edx & CPUID_SVM_NESTED))
        refuse("the CPU has no nested paging", 0);
    if (!(cpuid(CPUID_FEATURES).ecx & CPUID_ECX_X2APIC))
        refuse("the CPU has no x2APIC", 0);
}

static void start_guest(struct core *self)
{
    bool all_came = CLOCK_WAIT(cores_with_key == core_count, CORES_TIMEOUT_MS);

    key_forget();
    if (!all_came)
        refuse("only # cores started", cores_with_key);
    idle_prepare();
    vcpu_reset(self);
    linux_load(self);
    if (boot.options.encrypt)
        say("running, with a window of # pages", boot.options.window);
    else
        say("running, with no encryption", 0);
}

static void run_core(void)
{
    struct core *self = core_join();

    key_load();
    cores_with_key++;
    if (self == &cores[0])
        start_guest(self);
    vcpu_run(self);
}

void guest_main(uintptr_t information)
{
    console_start();
    traps_start();
    check_cpu();
    pci_stop_masters();
    if (!iommu_shield())
        refuse("there is no IOMMU that works, so any device could take the key", 0);
    cipher_start();
    boot_read(information);

    cores_prepare();
    window_prepare();
    vcpus_prepare();
    bus_prepare();
    interrupts_prepare();
    memory_divide(!boot.options.window);

    key_make();
    smp_run(run_core);
}

// SPDX-License-Identifier: GPL-2.0
/* Finds SME, checks that it is on, and maps RAM a second time. AMD's APM, vol. 2, section 7.10. */
#include <linux/cpuhotplug.h>
#include <linux/memblock.h>

#include <asm/init.h>
#include <asm/msr.h>

#include "internal.h"

#define CPUID_HIGHEST    0x80000000
#define CPUID_ENCRYPTION 0x8000001f
#define EAX_SME          BIT(0)
#define EBX_C_BIT        GENMASK(5, 0)

unsigned long vbe_c_bit __ro_after_init, vbe_frames __ro_after_init;
unsigned long *vbe_volatile_map __ro_after_init, *vbe_lost_map __ro_after_init;

bool vbe_sme_is_on(void)
{
    return __rdmsr(MSR_AMD64_SYSCFG) & MSR_AMD64_SYSCFG_MEM_ENCRYPT;
}

/* Runs on a new CPU before any process does. Without SME it could reach no volatile page. */
static int admit_cpu(unsigned int cpu)
{
    if (vbe_sme_is_on())
        return 0;
    pr_err("vbe: the firmware has left SME off on CPU %u, which stays offline\n", cpu);
    return -ENODEV;
}

static int __init watch_cpus(void)
{
    if (vbe_c_bit)
        BUG_ON(cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "vbe:sme", admit_cpu, NULL) < 0);
    return 0;
}
early_initcall(watch_cpus);

static void *__init allocate(size_t size)
{
    void *memory = memblock_alloc(size, PAGE_SIZE);

    if (!memory)
        panic("vbe: no memory");
    return memory;
}

static void *__init allocate_table(void *unused)
{
    return allocate(PAGE_SIZE);
}

void __init vbe_init(void)
{
    struct x86_mapping_info twin = {
        .alloc_pgt_page = allocate_table,
        .offset = PAGE_OFFSET + VBE_ALIAS,
    };

    if (cpuid_eax(CPUID_HIGHEST) < CPUID_ENCRYPTION || !(cpuid_eax(CPUID_ENCRYPTION) & EAX_SME)) {
        pr_warn("vbe: this CPU has no SME, so marked programs will not start\n");
        return;
    }
    if (!vbe_sme_is_on()) {
        pr_warn("vbe: the firmware has left SME off, so marked programs will not start\n");
        return;
    }
    vbe_c_bit = BIT(cpuid_ebx(CPUID_ENCRYPTION) & EBX_C_BIT);
    physical_mask &= ~vbe_c_bit;

    twin.page_flag = pgprot_val(PAGE_KERNEL_LARGE) | vbe_c_bit;
    for (int i = 0; i < nr_pfn_mapped; i++)
        BUG_ON(kernel_ident_mapping_init(&twin, init_mm.pgd, PFN_PHYS(pfn_mapped[i].start),
                                         PFN_PHYS(pfn_mapped[i].end)));

    vbe_volatile_map = allocate(bitmap_size(max_pfn));
    vbe_lost_map = allocate(bitmap_size(max_pfn));
    vbe_frames = max_pfn;
    pr_info("vbe: SME is on, with the C-bit at %lu\n", __ffs(vbe_c_bit));
}

#include "firmware/cpu/smp.h"

#include "firmware/boot/real_mode.h"
#include "firmware/cpu/apic.h"
#include "firmware/cpu/traps.h"
#include "firmware/cpu/x86.h"

/* Shared with smp_entry.S. The gate is SMP_OPEN plus the number of helpers admitted. */
uint32_t smp_gate, smp_finished;
_Alignas(16) uint8_t smp_stacks[SMP_MOST_HELPERS][SMP_STACK_SIZE];
void smp_entry(void);

static void (*current_work)(void);

void smp_help(void)
{
    traps_join();
    current_work();
    flush_caches(); /* INIT and S3 need not write this core's caches back */
}

unsigned smp_run(void (*work)(void))
{
    apic_stop_others();
    real_mode_install_entry(TRAMPOLINE_PAGE, smp_entry);
    current_work = work;
    smp_finished = 0;
    __atomic_store_n(&smp_gate, SMP_OPEN, __ATOMIC_SEQ_CST);
    apic_start_others(TRAMPOLINE_PAGE);

    work();

    uint32_t helpers = __atomic_exchange_n(&smp_gate, 0, __ATOMIC_SEQ_CST) & ~SMP_OPEN;
    while (__atomic_load_n(&smp_finished, __ATOMIC_ACQUIRE) != helpers)
        cpu_relax();
    apic_stop_others();
    return helpers + 1;
}

/* Wipes that reach DRAM. Zeros that stay in a write-back cache leave the secret on the chips. */
#include "module.h"

#include <asm/cacheflush.h>
#include <asm/cpu_entry_area.h>
#include <linux/sched/task_stack.h>

static void flush(void *memory, size_t size)
{
    clflush_cache_range(memory, size);
}

void wipe(void *secret, size_t size)
{
    memzero_explicit(secret, size);
    flush(secret, size);
}

/* The caller is in no NMI or machine check, so nothing on these two stacks is in use. */
void wipe_exception_stacks(void *unused)
{
    struct cea_exception_stacks *stacks = &get_cpu_entry_area(raw_smp_processor_id())->estacks;

    wipe(stacks->NMI_stack, sizeof(stacks->NMI_stack));
    wipe(stacks->MCE_stack, sizeof(stacks->MCE_stack));
}

void wipe_stacks(void)
{
    tresor_wipe_down_to(end_of_stack(current) + 1);
    flush(task_stack_page(current), THREAD_SIZE);
    /* The task may have run on any CPU. */
    on_each_cpu(wipe_exception_stacks, NULL, true);
}

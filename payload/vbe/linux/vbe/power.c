// SPDX-License-Identifier: GPL-2.0
/*
 * A power failure with persistent RAM. At the warning the kernel saves the CPUs' and devices' state
 * as for S3. It neither syncs nor wipes anything: losing the key is what erases the secrets.
 */
#include <linux/acpi.h>
#include <linux/freezer.h>
#include <linux/suspend.h>
#include <linux/syscore_ops.h>

#include "internal.h"

#define CANARY 0x656c6974616c6f76 /* reads back only under the key that it was written with */

static LIST_HEAD(hooks);
/* Held from the warning to the end of recovery. */
static DEFINE_MUTEX(hooks_lock);
static u64 *canary;
static bool lost;

void vbe_hook_add(struct vbe_hook *hook)
{
    guard(mutex)(&hooks_lock);
    list_add(&hook->link, &hooks);
}

void vbe_hook_remove(struct vbe_hook *hook)
{
    guard(mutex)(&hooks_lock);
    list_del(&hook->link);
}

int vbe_quiesce(void)
{
    /* The task that runs the suspend needs its stack to come back on. */
    if (current->vbe)
        return -EPERM;
    vbe_await_tasks();
    /* The old value of a key waits to be freed, queued by a link that lies in volatile memory. */
    rcu_barrier();
    vbe_stop_volumes();
    mutex_lock(&hooks_lock);
    lost = false;
    return 0;
}

static void power_up(void *unused)
{
    struct vbe_hook *hook;

    if (!vbe_sme_is_on())
        panic("vbe: the firmware has left SME off at power-up");
    lost = READ_ONCE(*canary) != CANARY;
    if (!lost)
        return;
    vbe_zero_pages();
    *canary = CANARY;
    list_for_each_entry(hook, &hooks, link)
        if (hook->power_up)
            hook->power_up();
}

void vbe_recover(void)
{
    struct vbe_hook *hook;

    if (lost) {
        vbe_doom_tasks();
        list_for_each_entry(hook, &hooks, link)
            if (hook->recover)
                hook->recover(hook);
    }
    mutex_unlock(&hooks_lock);
    /* Shutting a file system down can wait for its journal's thread. */
    thaw_kernel_threads();
    vbe_restart_volumes(lost);
    if (lost) {
        vbe_drop_lost_pages();
        pr_notice("vbe: recovered from power failure %lu\n", ++vbe_counts.power_failures);
    }
}

static void save_state(struct work_struct *unused)
{
    int error = pm_suspend(PM_SUSPEND_MEM);

    if (error)
        pr_err("vbe: could not save the system's state: error %d\n", error);
}
static DECLARE_WORK(saving, save_state);

static u32 on_warning(void *unused)
{
    queue_work(system_unbound_wq, &saving);
    return ACPI_INTERRUPT_HANDLED;
}

static int __init watch_power(void)
{
    static const struct syscore_ops ops = {.resume = power_up};
    static struct syscore syscore = {.ops = &ops};

    if (!vbe_c_bit)
        return 0;
    canary = kmalloc(sizeof(*canary), GFP_KERNEL | __GFP_VOLATILE | __GFP_NOFAIL);
    *canary = CANARY;
    register_syscore(&syscore);
    if (ACPI_FAILURE(acpi_install_fixed_event_handler(ACPI_EVENT_POWER_BUTTON, on_warning, NULL)))
        pr_err("vbe: there will be no warning of a power failure\n");
    return 0;
}
late_initcall(watch_power);

/* The key leaves the registers whenever the machine stops: for any sleep, a reboot or a panic. */
#include "module.h"

#include <asm/reboot.h>
#include <linux/device.h>
#include <linux/panic_notifier.h>
#include <linux/pm_domain.h>
#include <linux/syscore_ops.h>

/*
 * Suspend-to-idle calls no syscore hook, so a device of our own hears of sleep. Programs are frozen
 * and disks have stopped by now. Hibernation does not call this: it needs the key for its image.
 */
static int before_sleep(struct device *unused)
{
    key_clear();
    return 0;
}

/* Back from hibernation, RAM says that there is a key, and the registers may have none. */
static void after_sleep(void *unused)
{
    key_recheck();
}

/* A soft reboot or kexec may leave the registers as they are. The disks have stopped by now. */
static void before_reboot(void *unused)
{
    key_clear();
}

/* For the CPU that panics. It has stopped the others, which is when they call key_abandon(). */
static int on_panic(struct notifier_block *block, unsigned long event, void *message)
{
    key_abandon();
    return NOTIFY_DONE;
}

static struct dev_pm_domain sleep_hooks = {.ops.suspend_noirq = before_sleep};
static struct device *sleeper;
static const struct syscore_ops core_operations = {.resume = after_sleep,
                                                   .shutdown = before_reboot};
static struct syscore core_hooks = {.ops = &core_operations};
static struct notifier_block panics = {.notifier_call = on_panic, .priority = INT_MAX};

int power_start(void)
{
    sleeper = root_device_register("tresor");
    if (IS_ERR(sleeper))
        return PTR_ERR(sleeper);
    dev_pm_domain_set(sleeper, &sleep_hooks);
    register_syscore(&core_hooks);
    atomic_notifier_chain_register(&panic_notifier_list, &panics);
    /*
     * Each CPU calls this as a panic, kdump or an emergency restart stops it. There is room for one
     * such hook, meant for KVM, which guards.c keeps out.
     */
    cpu_emergency_register_virt_callback(key_abandon);
    return 0;
}

void power_stop(void)
{
    cpu_emergency_unregister_virt_callback(key_abandon);
    atomic_notifier_chain_unregister(&panic_notifier_list, &panics);
    unregister_syscore(&core_hooks);
    root_device_unregister(sleeper);
}

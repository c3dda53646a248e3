/*
 * Three hooks in Linux's way to sleep. The first two can still fail the write to /sys/power/state;
 * the last comes just before Linux would write ACPI's sleep register, and does not return.
 */
#include "module.h"

#include <linux/acpi.h>
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/platform_device.h>
#include <linux/suspend.h>
#include <linux/syscore_ops.h>

/* In acpi_realmode_flags, acpi_sleep=s3_bios and s3_mode: Linux calls the BIOS at a wake. */
#define CALLS_THE_BIOS 3

/* Linux 6.12 changed this interface in a point release. The package's Kbuild looks at the header.
 */
#ifdef BARE_SYSCORE_OPS
#define SYSCORE_DATA       void
#define register_syscore   register_syscore_ops
#define unregister_syscore unregister_syscore_ops
#else
#define SYSCORE_DATA void *unused
#endif

struct hg_status guard;

static bool prepared, sealed;
static typeof(kallsyms_lookup_name) *look_up;
static struct platform_device *pm_device;
static typeof(acpi_os_set_prepare_sleep) *set_sleep_hook;
static const unsigned long *realmode_flags;

static int refuse(const char *reason)
{
    pr_err("refusing to sleep: %s\n", reason);
    if (reason != guard.reason)
        strscpy_pad(guard.reason, reason, sizeof(guard.reason));
    return -EPERM;
}

/* Hibernation passes through the same hooks, and is left to the encrypted swap. */
static bool guarding_this_sleep(void)
{
    return guard.state != HG_DISARMED && pm_suspend_target_state != PM_SUSPEND_ON;
}

static int before_devices(struct device *device)
{
    if (!guarding_this_sleep())
        return 0;
    if (guard.state == HG_BLOCKED)
        return refuse(guard.reason);
    if (pm_suspend_target_state != PM_SUSPEND_MEM)
        return refuse(
            "only suspend-to-RAM can be protected; choose `deep` in /sys/power/mem_sleep");
    if (*realmode_flags & CALLS_THE_BIOS)
        return refuse("Linux would run the unsealed video BIOS; set kernel.acpi_video_flags to 0");
    return 0;
}

static int after_devices(SYSCORE_DATA)
{
    const struct hg_request *request;

    if (!guarding_this_sleep())
        return 0;
    const char *refusal = request_for_sleep(&guard.settings, &request) ?: payload_prepare(request);
    if (refusal)
        return refuse(refusal);
    guard.reason[0] = '\0';
    prepared = true;
    return 0;
}

static int instead_of_sleep(u8 state, u32 pm1a_value, u32 pm1b_value)
{
    if (state != ACPI_STATE_S3 || !prepared)
        return 0;
    prepared = false;
    sealed = true;
    uefi_save_runtime();
    payload_sleep(pm1a_value, pm1b_value);
}

static void on_resume(SYSCORE_DATA)
{
    /* Something else may have called the sleep off after the payload made its keys. */
    if (prepared)
        payload_abandon();
    if (sealed)
        uefi_restore_runtime();
    prepared = sealed = false;
}

static const struct dev_pm_ops pm_operations = {.prepare = before_devices};
static struct platform_driver pm_driver = {
    .driver = {.name = "hypnoguard", .pm = &pm_operations, .suppress_bind_attrs = true},
};
#ifdef BARE_SYSCORE_OPS
static struct syscore_ops core_hooks = {.suspend = after_devices, .resume = on_resume};
#else
static const struct syscore_ops core_operations = {.suspend = after_devices, .resume = on_resume};
static struct syscore core_hooks = {.ops = &core_operations};
#endif

void *kernel_symbol(const char *name)
{
    return (void *)look_up(name);
}

/* Neither is exported, nor is the function that finds them; but a kprobe gives its address. */
static int find_symbols(void)
{
    struct kprobe probe = {.symbol_name = "kallsyms_lookup_name"};
    int error = register_kprobe(&probe);

    if (error)
        return error;
    look_up = (void *)probe.addr;
    unregister_kprobe(&probe);
    set_sleep_hook = kernel_symbol("acpi_os_set_prepare_sleep");
    realmode_flags = kernel_symbol("acpi_realmode_flags");
    return set_sleep_hook && realmode_flags ? 0 : -ENOENT;
}

int sleep_hooks_install(void)
{
    int error = find_symbols() ?: platform_driver_register(&pm_driver);

    if (error)
        return error;
    pm_device = platform_device_register_simple("hypnoguard", PLATFORM_DEVID_NONE, NULL, 0);
    if (IS_ERR(pm_device)) {
        platform_driver_unregister(&pm_driver);
        return PTR_ERR(pm_device);
    }
    register_syscore(&core_hooks);
    set_sleep_hook(instead_of_sleep);
    return 0;
}

void sleep_hooks_remove(void)
{
    set_sleep_hook(NULL);
    unregister_syscore(&core_hooks);
    platform_device_unregister(pm_device);
    platform_driver_unregister(&pm_driver);
}

/* The module and its device, through which the guest tool arms the payload. */
#include "module.h"

#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/suspend.h>
#include <linux/uaccess.h>

/* Whoever unloaded an armed module would be left with an unprotected sleep. */
static void enter_state(enum hg_state state, const char *reason)
{
    if (guard.state == HG_DISARMED && state != HG_DISARMED)
        __module_get(THIS_MODULE);
    if (guard.state != HG_DISARMED && state == HG_DISARMED)
        module_put(THIS_MODULE);
    if (state != HG_ARMED) {
        request_destroy();
        payload_unload();
    }
    guard.state = state;
    strscpy_pad(guard.reason, reason, sizeof(guard.reason));
}

static const char *load(const struct hg_arm *arm)
{
    if (arm->settings.scope > HG_SCOPE_PAGES || arm->settings.process_count > HG_MOST_PROCESSES)
        return "the settings are not valid";
    guard.settings = arm->settings;
    return payload_load(u64_to_user_ptr(arm->image), arm->image_size)
               ?: request_create(&arm->settings, arm->sealing_key);
}

static long arm(const void __user *argument)
{
    struct hg_arm arm;

    enter_state(HG_BLOCKED, "");
    const char *failure =
        copy_from_user(&arm, argument, sizeof(arm)) ? "the request is unreadable" : load(&arm);
    memzero_explicit(&arm, sizeof(arm));
    enter_state(failure ? HG_BLOCKED : HG_ARMED, failure ?: "");
    return failure ? -EINVAL : 0;
}

static long block(const void __user *argument)
{
    struct hg_block block;

    if (copy_from_user(&block, argument, sizeof(block)))
        return -EFAULT;
    enter_state(HG_BLOCKED, block.reason);
    return 0;
}

static long dispatch(unsigned int command, void __user *argument)
{
    switch (command) {
    case HG_IOCTL_ARM:
        return arm(argument);
    case HG_IOCTL_BLOCK:
        return block(argument);
    case HG_IOCTL_DISARM:
        enter_state(HG_DISARMED, "");
        return 0;
    case HG_IOCTL_STATUS:
        return copy_to_user(argument, &guard, sizeof(guard)) ? -EFAULT : 0;
    default:
        return -ENOTTY;
    }
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
    if (!capable(CAP_SYS_ADMIN))
        return -EPERM;

    unsigned int flags = lock_system_sleep();
    long result = dispatch(command, (void __user *)argument);
    unlock_system_sleep(flags);
    return result;
}

static const struct file_operations operations = {
    .owner = THIS_MODULE,
    .unlocked_ioctl = device_ioctl,
    .mmap = pages_mmap,
};

static struct miscdevice device = {
    .minor = MISC_DYNAMIC_MINOR,
    .name = "hypnoguard",
    .fops = &operations,
    .mode = 0666,
};

static int __init hypnoguard_init(void)
{
    int error = sleep_hooks_install();

    if (error)
        return error;
    /* The sooner, the surer. Arming tries again, and reports a failure. */
    region_claim();
    error = misc_register(&device);
    if (error) {
        region_release();
        sleep_hooks_remove();
    }
    return error;
}

static void __exit hypnoguard_exit(void)
{
    misc_deregister(&device);
    region_release();
    sleep_hooks_remove();
}

module_init(hypnoguard_init);
module_exit(hypnoguard_exit);
MODULE_DESCRIPTION("Hands suspend-to-RAM to the Hypnoguard payload");
MODULE_LICENSE("GPL");

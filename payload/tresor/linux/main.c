/* TRESOR as a module for an unpatched kernel: its parts start in this order, and stop in reverse.
 */
#include "module.h"

static char *check;
module_param(check, charp, 0400);
MODULE_PARM_DESC(check, "what /sys/kernel/tresor/check gave; no other key is then accepted");

static int start_key(void)
{
    u8 expected[TRESOR_BLOCK];

    if (check &&
        (strlen(check) != 2 * sizeof(expected) || hex2bin(expected, check, sizeof(expected)))) {
        pr_err("check must be %zu hex digits\n", 2 * sizeof(expected));
        return -EINVAL;
    }
    return key_start(check ? expected : NULL);
}

static const struct {
    int (*start)(void);
    void (*stop)(void);
} parts[] = {
    {guards_install, guards_remove},
    {variant_choose},
    {start_key, key_stop},
    {power_start, power_stop},
    {skciphers_register, skciphers_unregister},
    {prompt_start, prompt_stop},
    {sysfs_start, sysfs_stop},
};
static int started;

static void stop(void)
{
    while (started--)
        if (parts[started].stop)
            parts[started].stop();
}

static int __init start(void)
{
    for (; started < ARRAY_SIZE(parts); started++) {
        int error = parts[started].start();

        if (error) {
            stop();
            return error;
        }
    }
    return 0;
}

module_init(start);
module_exit(stop);
MODULE_DESCRIPTION("AES with its key in the debug registers only");
MODULE_LICENSE("GPL");

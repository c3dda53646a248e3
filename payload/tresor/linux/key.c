/*
 * The register key on every CPU. A CPU counts as having it only once its own registers have given
 * the check value, so no accident of hotplug, sleep or typing can put a wrong key to work.
 */
#include "module.h"

#include <asm/debugreg.h>
#include <asm/fpu/api.h>
#include <linux/cpu.h>

/* Changes only in a task on its own CPU, so it holds while preemption is off. */
static DEFINE_PER_CPU(bool, has_key);
static DEFINE_MUTEX(changing);
static bool is_set, check_is_known;
static u8 check[TRESOR_BLOCK];
static int hotplug_state;

bool key_is_set(void)
{
    return READ_ONCE(is_set);
}

bool key_is_on_this_cpu(void)
{
    return this_cpu_read(has_key);
}

const u8 *key_check(void)
{
    return smp_load_acquire(&check_is_known) ? check : NULL;
}

static int clear_here(void *unused)
{
    this_cpu_write(has_key, false);
    for (int i = 0; i < HBP_NUM; i++)
        native_set_debugreg(i, 0);
    return 0;
}

/* The check value is a zero block under the key that zeros wrap. The first key defines it. */
static int accept_here(void)
{
    static const u8 zeros[TRESOR_WRAPPED_SIZE];
    u8 found[TRESOR_BLOCK];

    kernel_fpu_begin();
    ATOMICALLY(variant->run[TRESOR_ECB][0][2](zeros, NULL, zeros, found, 1, 0));
    kernel_fpu_end();
    if (!check_is_known) {
        memcpy(check, found, sizeof(check));
        smp_store_release(&check_is_known, true);
    }
    bool right = !memcmp(found, check, sizeof(check));
    /* That of a mistyped password would let someone test guesses at it. */
    wipe(found, sizeof(found));
    if (!right) {
        clear_here(NULL);
        return -EKEYREJECTED;
    }
    this_cpu_write(has_key, true);
    return 0;
}

static int set_here(void *key)
{
    kernel_fpu_begin();
    ATOMICALLY(tresor_set_key(key));
    kernel_fpu_end();
    return accept_here();
}

static int on_every_cpu(int (*action)(void *), void *argument)
{
    int cpu, error = 0;

    for_each_online_cpu(cpu)
        error = error ?: smp_call_on_cpu(cpu, action, argument, false);
    return error;
}

int key_set(const u8 key[TRESOR_KEY_SIZE])
{
    guard(mutex)(&changing);
    guard(cpus_read_lock)();

    if (is_set)
        return -EALREADY;
    int error = on_every_cpu(set_here, (void *)key);
    if (error)
        return error;
    WRITE_ONCE(is_set, true);
    skciphers_release_held();
    prompt_notice_key();
    return 0;
}

void key_clear(void)
{
    guard(mutex)(&changing);
    guard(cpus_read_lock)();

    WRITE_ONCE(is_set, false);
    on_every_cpu(clear_here, NULL);
}

void key_recheck(void)
{
    is_set = is_set && !accept_here();
}

void key_abandon(void)
{
    u8 block[TRESOR_BLOCK] = {};

    clear_here(NULL);
    /* An NMI may have stopped the cipher halfway. Any call of it clears the vector registers. */
    ATOMICALLY(variant->run[TRESOR_ECB][0][0](NULL, NULL, block, block, 1, 0));
}

struct courier {
    unsigned int index;
    u8 byte;
};

static int read_byte(void *argument)
{
    struct courier *courier = argument;

    kernel_fpu_begin();
    ATOMICALLY(courier->byte = tresor_read_key_byte(courier->index));
    kernel_fpu_end();
    return 0;
}

/* CPUs share nothing but memory, so the key crosses it: one byte at a time, in one place. */
static int cpu_arrives(unsigned int cpu)
{
    struct courier courier;

    if (!is_set)
        return 0;
    for (courier.index = 0; courier.index < TRESOR_KEY_SIZE; courier.index++) {
        smp_call_on_cpu(cpumask_any_but(cpu_online_mask, cpu), read_byte, &courier, false);
        kernel_fpu_begin();
        ATOMICALLY(tresor_append_key_byte(courier.byte));
        kernel_fpu_end();
    }
    wipe(&courier, sizeof(courier));
    wipe_stacks();
    return accept_here();
}

static int cpu_leaves(unsigned int cpu)
{
    wipe_exception_stacks(NULL);
    return clear_here(NULL);
}

int key_start(const u8 *expected_check)
{
    if (expected_check) {
        memcpy(check, expected_check, sizeof(check));
        check_is_known = true;
    }
    hotplug_state =
        cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "tresor:key", cpu_arrives, cpu_leaves);
    return min(hotplug_state, 0);
}

void key_stop(void)
{
    key_clear();
    cpuhp_remove_state_nocalls(hotplug_state);
}

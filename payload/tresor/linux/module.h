/* What the module's files share. */
#pragma once

#undef pr_fmt
#define pr_fmt(format) "tresor: " format

#include <linux/module.h>

#include "payload/tresor/tresor.h"

#define PASSWORD_MIN 8
#define PASSWORD_MAX 128

/* Runs a statement as tresor.h demands. The caller is between kernel_fpu_begin() and its end. */
#define ATOMICALLY(statement)                                                                      \
    do {                                                                                           \
        unsigned long flags;                                                                       \
        local_irq_save(flags);                                                                     \
        statement;                                                                                 \
        local_irq_restore(flags);                                                                  \
    } while (0)

/* variant.c: the widest cipher that this CPU runs, once it has given known answers. */
extern const struct tresor_variant *variant;
int variant_choose(void);

/* key.c: the register key on every CPU. */
int key_start(const u8 *expected_check);
void key_stop(void);
int key_set(const u8 key[TRESOR_KEY_SIZE]);
void key_clear(void);
void key_recheck(void); /* with one CPU running */
void key_abandon(void); /* on a CPU that will run no task again; takes no lock */
bool key_is_set(void);
bool key_is_on_this_cpu(void);
const u8 *key_check(void); /* TRESOR_BLOCK bytes, or NULL until a key is known */

/* power.c: clears the key for sleep, a reboot or a panic. */
int power_start(void);
void power_stop(void);

/* skcipher.c: the Crypto API's ciphers. */
int skciphers_register(void);
void skciphers_unregister(void);
void skciphers_release_held(void);

/* password.c: from a password to the register key. The caller wipes `text`, and the stacks. */
int password_check_settings(void);
int password_submit(const char *text, size_t size);

/* prompt.c */
int prompt_start(void);
void prompt_stop(void);
int prompt_until_unlocked(void);
void prompt_notice_key(void);

/* sysfs.c */
int sysfs_start(void);
void sysfs_stop(void);

/* guards.c and debugreg.c: keep everything else away from DR0 to DR3. */
int guards_install(void);
void guards_remove(void);
int debugreg_divert(void);
void debugreg_restore(void);

/* moves.S; the first two are atomic like the ciphers. */
u8 tresor_read_key_byte(unsigned int index);
void tresor_append_key_byte(u8 byte);
void tresor_wipe_down_to(void *lowest);

/* Whole cache lines, so that no neighbour makes one dirty again after its flush. */
#define WIPED_ALONE ____cacheline_aligned

/* wipe.c: each of these zeroes memory, and flushes it from the caches. */
void wipe(void *secret, size_t size);
void wipe_exception_stacks(void *unused); /* this CPU's */
/* All that returned functions, and interrupts of them, have left on any stack. */
void wipe_stacks(void);

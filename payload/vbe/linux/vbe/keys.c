// SPDX-License-Identifier: GPL-2.0
/* A key that a marked process put in a keyring is, after a power failure, revoked. */
#include <keys/user-type.h>

#include "internal.h"
#include "security/keys/internal.h"

static bool is_lost(struct key *key)
{
    if ((key->type != &key_type_user && key->type != &key_type_logon) || !key_is_positive(key))
        return false;

    guard(rcu)();
    const struct user_key_payload *payload = user_key_payload_rcu(key);
    return payload && vbe_page_lost(virt_to_page(payload));
}

static void revoke_lost_keys(struct vbe_hook *unused)
{
    spin_lock(&key_serial_lock);
    for (struct rb_node *node = rb_first(&key_serial_tree); node; node = rb_next(node)) {
        struct key *key = rb_entry(node, struct key, serial_node);

        /* The reference keeps the key in the tree while the lock is open. */
        if (!refcount_inc_not_zero(&key->usage))
            continue;
        spin_unlock(&key_serial_lock);
        if (is_lost(key))
            key_revoke(key);
        spin_lock(&key_serial_lock);
        key_put(key);
    }
    spin_unlock(&key_serial_lock);
}

static int __init add_hook(void)
{
    static struct vbe_hook hook = {.recover = revoke_lost_keys};

    vbe_hook_add(&hook);
    return 0;
}
core_initcall(add_hook);

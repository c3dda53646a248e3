/* /sys/kernel/tresor: the ways in for a key, and what can be known of it. */
#include "module.h"

#include <linux/kobject.h>
#include <linux/sysfs.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static struct kobject *folder;

/* Leaves what lies between a byte-order mark and the line's end. */
static size_t trim(const char **text, size_t size)
{
    size_t mark = str_has_prefix(*text, BYTE_ORDER_MARK);

    *text += mark;
    size -= mark;
    while (size && ((*text)[size - 1] == '\n' || (*text)[size - 1] == '\r'))
        size--;
    return size;
}

static noinline int key_submit(const char *text, size_t size)
{
    u8 key[TRESOR_KEY_SIZE];

    if (size != 2 * sizeof(key) || hex2bin(key, text, sizeof(key))) {
        pr_err("a key is %zu hex digits\n", 2 * sizeof(key));
        return -EINVAL;
    }
    return key_set(key);
}

/* `buffer` is sysfs's own copy of what was written, which it would free as it is. */
static ssize_t take_secret(int (*submit)(const char *, size_t), const char *buffer, size_t size)
{
    const char *text = buffer;
    size_t length = trim(&text, size);
    int error = submit(text, length);

    wipe((char *)buffer, size);
    wipe_stacks();
    return error ?: size;
}

#define STORE(name)                                                                                \
    static ssize_t name##_store(struct kobject *object, struct kobj_attribute *attribute,          \
                                const char *buffer, size_t size)
#define SHOW(name)                                                                                 \
    static ssize_t name##_show(struct kobject *object, struct kobj_attribute *attribute,           \
                               char *buffer)

STORE(password)
{
    return take_secret(password_submit, buffer, size);
}

STORE(key)
{
    return take_secret(key_submit, buffer, size);
}

STORE(prompt)
{
    return prompt_until_unlocked() ?: size;
}

STORE(lock)
{
    key_clear();
    return size;
}

SHOW(state)
{
    return sysfs_emit(buffer, "%s\n", key_is_set() ? "unlocked" : "locked");
}

SHOW(check)
{
    return key_check() ? sysfs_emit(buffer, "%*phN\n", TRESOR_BLOCK, key_check()) : -ENOKEY;
}

static struct kobj_attribute password = __ATTR_WO(password), key = __ATTR_WO(key),
                             prompt = __ATTR_WO(prompt), lock = __ATTR_WO(lock),
                             state = __ATTR_RO(state), check = __ATTR_RO_MODE(check, 0400);
static struct attribute *attributes[] = {
    &password.attr, &key.attr, &prompt.attr, &lock.attr, &state.attr, &check.attr, NULL,
};
static const struct attribute_group files = {.attrs = attributes};

int sysfs_start(void)
{
    folder = kobject_create_and_add("tresor", kernel_kobj);
    int error = folder ? sysfs_create_group(folder, &files) : -ENOMEM;

    if (error)
        kobject_put(folder);
    return error;
}

void sysfs_stop(void)
{
    sysfs_remove_group(folder, &files);
    kobject_put(folder);
}

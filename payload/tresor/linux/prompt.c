/*
 * The kernel's own password prompt. While it waits, an input filter hands each key to the console's
 * keymap alone, past evdev, and a notifier takes the character before it can reach a terminal.
 */
#include "module.h"

#include <linux/input.h>
#include <linux/keyboard.h>
#include <linux/suspend.h>
#include <linux/workqueue.h>

#define DELETE    0x7f
#define ERASE_ALL 0x15 /* Ctrl-U */
#define NOT_ASCII 0xff
#define KEYSYM    0xf000 /* marks what is no Unicode character: drivers/tty/vt/keyboard.c */

#define KEYBOARD_PATIENCE (20 * HZ)

static bool prompt_on_wake = true;
module_param(prompt_on_wake, bool, 0644);
MODULE_PARM_DESC(prompt_on_wake, "ask for the password after sleep; or else wait for sysfs");

struct line {
    char text[PASSWORD_MAX];
    size_t size; /* goes on counting when `text` is full */
} WIPED_ALONE;

static DEFINE_MUTEX(prompting);
static DEFINE_SPINLOCK(typing_lock);
static DECLARE_WAIT_QUEUE_HEAD(typist);
static struct line lines[2], *typing;
static bool owns_keyboard;

static void type(unsigned int character)
{
    if (character == DELETE || character == '\b') {
        if (typing->size && --typing->size < PASSWORD_MAX)
            typing->text[typing->size] = 0;
    } else if (character == ERASE_ALL) {
        memset(typing, 0, sizeof(*typing));
    } else if (typing->size++ < PASSWORD_MAX) {
        typing->text[typing->size - 1] = character;
    }
}

static int on_symbol(struct notifier_block *block, unsigned long stage, void *data)
{
    const struct keyboard_notifier_param *key = data;
    unsigned int symbol = key->value & ~KEYSYM, kind = KTYP(symbol);

    if (!READ_ONCE(owns_keyboard) || (stage != KBD_KEYSYM && stage != KBD_UNICODE))
        return NOTIFY_DONE;
    if (stage == KBD_KEYSYM &&
        (kind == KT_SHIFT || kind == KT_LOCK || symbol == K_CAPS || symbol == K_NUM))
        return NOTIFY_DONE;

    guard(spinlock_irqsave)(&typing_lock);
    if (!key->down || !typing)
        return NOTIFY_STOP;
    if (stage == KBD_UNICODE) {
        type(min(key->value, NOT_ASCII));
    } else if (kind == KT_LATIN || kind == KT_LETTER) {
        type(KVAL(symbol));
    } else if (symbol == K_ENTER || symbol == K_PENTER) {
        typing = NULL;
        wake_up(&typist);
    } else if (kind == KT_PAD) {
        type("0123456789+-*/\n,.?()#"[KVAL(symbol)]);
    } else if (kind == KT_DEAD || kind == KT_DEAD2) {
        type(NOT_ASCII);
    }
    return NOTIFY_STOP;
}

static bool divert(struct input_handle *ours, unsigned int kind, unsigned int code, int value)
{
    struct input_handle *other;

    if (!READ_ONCE(owns_keyboard) || (kind != EV_KEY && kind != EV_MSC))
        return false;
    list_for_each_entry_rcu(other, &ours->dev->h_list,
                            d_node) if (kind == EV_KEY && !strcmp(other->handler->name, "kbd"))
        other->handler->event(other, kind, code, value);
    return true;
}

static int connect(struct input_handler *handler, struct input_dev *device,
                   const struct input_device_id *id)
{
    struct input_handle *handle = kzalloc(sizeof(*handle), GFP_KERNEL);

    if (!handle)
        return -ENOMEM;
    *handle = (struct input_handle){.dev = device, .handler = handler, .name = handler->name};
    int error = input_register_handle(handle);
    if (!error && (error = input_open_device(handle)))
        input_unregister_handle(handle);
    if (error)
        kfree(handle);
    return error;
}

static void disconnect(struct input_handle *handle)
{
    input_close_device(handle);
    input_unregister_handle(handle);
    kfree(handle);
}

static const struct input_device_id keyboards[] = {
    {.flags = INPUT_DEVICE_ID_MATCH_KEYBIT, .keybit = {[BIT_WORD(KEY_A)] = BIT_MASK(KEY_A)}},
    {},
};
static struct input_handler filter = {.name = "tresor",
                                      .id_table = keyboards,
                                      .filter = divert,
                                      .connect = connect,
                                      .disconnect = disconnect};
static struct notifier_block symbols = {.notifier_call = on_symbol, .priority = INT_MAX};

void prompt_notice_key(void)
{
    wake_up(&typist);
}

static int ask(const char *question, struct line *line)
{
    scoped_guard(spinlock_irqsave, &typing_lock)
        typing = line;
    pr_crit("%s\n", question);
    int error = wait_event_killable(typist, !READ_ONCE(typing) || key_is_set());
    scoped_guard(spinlock_irqsave, &typing_lock)
        typing = NULL;
    return key_is_set() ? -EALREADY : error;
}

/* With no check value to go by, a slip of the finger would become the key. */
static noinline int try_once(void)
{
    int error = ask("password:", &lines[0]);

    if (!error && !key_check()) {
        error = ask("the same password again:", &lines[1]);
        if (!error && memcmp(&lines[0], &lines[1], sizeof(lines[0])))
            error = -EKEYREJECTED;
    }
    return error ?: password_submit(lines[0].text, lines[0].size);
}

static DECLARE_COMPLETION(reconnected);

static void await_long_work(struct work_struct *unused)
{
    __flush_workqueue(system_long_wq);
    complete(&reconnected);
}

static DECLARE_WORK(awaiting, await_long_work);

/*
 * After a wake a PS/2 keyboard is deaf until a job on this queue has reconnected it: see
 * serio_resume(). Another job there could be waiting for the disk, so the wait has a limit.
 */
static void await_keyboard(void)
{
    reinit_completion(&reconnected);
    queue_work(system_unbound_wq, &awaiting);
    wait_for_completion_killable_timeout(&reconnected, KEYBOARD_PATIENCE);
}

int prompt_until_unlocked(void)
{
    int error = password_check_settings() ?: mutex_lock_killable(&prompting);

    if (error)
        return error;
    WRITE_ONCE(owns_keyboard, true);
    await_keyboard();
    while (!key_is_set() && error != -ERESTARTSYS) {
        error = try_once();
        wipe(lines, sizeof(lines));
        wipe_stacks();
        if (error == -EKEYREJECTED)
            pr_crit("wrong password\n");
    }
    WRITE_ONCE(owns_keyboard, false);
    mutex_unlock(&prompting);
    if (!key_is_set())
        return error;
    pr_crit("unlocked\n");
    return 0;
}

/* The console works again by now. Programs run too, until they need the disk. */
static int on_power_event(struct notifier_block *block, unsigned long event, void *unused)
{
    if ((event == PM_POST_SUSPEND || event == PM_POST_HIBERNATION) && prompt_on_wake &&
        key_check() && !key_is_set())
        prompt_until_unlocked();
    return NOTIFY_DONE;
}

static struct notifier_block power_events = {.notifier_call = on_power_event, .priority = INT_MAX};

int prompt_start(void)
{
    int error = input_register_handler(&filter);

    if (error)
        return error;
    register_keyboard_notifier(&symbols);
    register_pm_notifier(&power_events);
    return 0;
}

void prompt_stop(void)
{
    unregister_pm_notifier(&power_events);
    flush_work(&awaiting);
    unregister_keyboard_notifier(&symbols);
    input_unregister_handler(&filter);
}

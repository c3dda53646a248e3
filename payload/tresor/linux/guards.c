/* Keeps ptrace, perf, KVM and NMIs from the key. */
#include "module.h"

#include <asm/nmi.h>
#include <linux/hw_breakpoint.h>
#include <linux/kprobes.h>

#define KVM_SYMBOL "kvm_put_kvm"

/* The paper's figure 3. Reads need no guard: ptrace gives the task's own copy, which stays 0. */
static int refuse_ptrace(struct task_struct *task, int number, unsigned long value)
{
    if (number < HBP_NUM)
        return -EBUSY;
    return number < 6 ? -EIO : -EPERM;
}

/* Every hardware breakpoint, whether perf's or the kernel's, is parsed first. */
static int refuse_breakpoint(void)
{
    return -EBUSY;
}

struct replacement {
    struct kprobe probe;
    void *function;
};

static int replace(struct kprobe *probe, struct pt_regs *registers)
{
    registers->ip = (unsigned long)container_of(probe, struct replacement, probe)->function;
    return 1;
}

/* Only a probe that has a second handler may change the instruction pointer. */
static void afterwards(struct kprobe *probe, struct pt_regs *registers, unsigned long flags)
{
}

#define REPLACE(name, by)                                                                          \
    {                                                                                              \
        {.symbol_name = name, .pre_handler = replace, .post_handler = afterwards}, by              \
    }

static struct replacement ptrace = REPLACE("ptrace_set_debugreg", refuse_ptrace);
static struct replacement breakpoints = REPLACE("hw_breakpoint_arch_parse", refuse_breakpoint);
static struct kprobe *probes[] = {&ptrace.probe, &breakpoints.probe};

/* Holds all four breakpoints while the probes go in, which shows that nobody else has one. */
static int install_probes(void)
{
    struct perf_event *__percpu *taken[HBP_NUM];
    struct perf_event_attr unused;
    int count, error = 0;

    hw_breakpoint_init(&unused);
    unused.bp_addr = (unsigned long)probes;
    unused.bp_len = HW_BREAKPOINT_LEN_1;
    unused.bp_type = HW_BREAKPOINT_W;
    unused.disabled = true;
    for (count = 0; count < HBP_NUM; count++) {
        taken[count] = register_wide_hw_breakpoint(&unused, NULL, NULL);
        if (IS_ERR_PCPU(taken[count])) {
            pr_err("a hardware breakpoint is in use; stop the debugger or perf first\n");
            error = -EBUSY;
            break;
        }
    }
    error = error ?: register_kprobes(probes, ARRAY_SIZE(probes));
    while (count)
        unregister_wide_hw_breakpoint(taken[--count]);
    return error;
}

/* KVM lets a guest that debugs use the real registers. */
static int refuse_kvm(void)
{
    pr_err("KVM cannot be loaded beside TRESOR: its guests could read the key\n");
    return -EBUSY;
}

static int on_module(struct notifier_block *block, unsigned long state, void *data)
{
    const struct module *module = data;

    if (state == MODULE_STATE_COMING && !strcmp(module->name, "kvm"))
        return notifier_from_errno(refuse_kvm());
    return NOTIFY_DONE;
}

static struct notifier_block modules = {.notifier_call = on_module};

static int check_no_kvm(void)
{
    if (!__symbol_get(KVM_SYMBOL))
        return 0;
    __symbol_put(KVM_SYMBOL);
    return refuse_kvm();
}

/* The first handler, so that perf's never samples the key. It claims no NMI as its own. */
static int scrub_nmi(unsigned int type, struct pt_regs *registers)
{
    tresor_scrub(registers->ip, &registers->ax, &registers->r11);
    clflush(&registers->ax);
    return NMI_DONE;
}
NOKPROBE_SYMBOL(scrub_nmi);

int guards_install(void)
{
    register_module_notifier(&modules);
    int error = check_no_kvm() ?: install_probes();
    if (error)
        goto no_probes;
    error = debugreg_divert();
    if (error)
        goto no_diversion;
    register_nmi_handler(NMI_LOCAL, scrub_nmi, NMI_FLAG_FIRST, "tresor");
    return 0;

no_diversion:
    unregister_kprobes(probes, ARRAY_SIZE(probes));
no_probes:
    unregister_module_notifier(&modules);
    return error;
}

void guards_remove(void)
{
    unregister_nmi_handler(NMI_LOCAL, "tresor");
    debugreg_restore();
    unregister_kprobes(probes, ARRAY_SIZE(probes));
    unregister_module_notifier(&modules);
}

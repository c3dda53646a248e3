/* SPDX-License-Identifier: GPL-2.0 */
/* Volatile by encryption: what the rest of the kernel calls. */
#ifndef _LINUX_VBE_H
#define _LINUX_VBE_H

#include <linux/list.h>
#include <linux/types.h>

struct crypto_alg;
struct file;
struct fpstate;
struct linux_binprm;
struct mapped_device;
struct page;
struct task_struct;

/* Pages */

void vbe_init(void);
void vbe_claim_pages(struct page *page, unsigned int order);
void vbe_release_pages(struct page *page, unsigned int order);

/* The kernel's own copies of a process's secrets. The parameter vbe_plain= leaves sets out. */
enum vbe_set {
    VBE_REGISTERS,
    VBE_TTY,
    VBE_IPC,
    VBE_KEYS,
    VBE_VOLUMES,
};

/* __GFP_VOLATILE if the set is encrypted, and for the second only on behalf of a marked task. */
gfp_t vbe_gfp(enum vbe_set set);
gfp_t vbe_task_gfp(enum vbe_set set);

/* Processes */

int vbe_check_mmap(struct file *file, unsigned long prot);
int vbe_prepare_mm(struct linux_binprm *bprm);
int vbe_exec(struct linux_binprm *bprm);
int vbe_fork(struct task_struct *child);
void vbe_free_task(struct task_struct *task);
struct fpstate *vbe_fpstate(struct task_struct *task);

/* Power failure. The hooks run before user space is thawed. */

struct vbe_hook {
    struct list_head link;
    /* Volatile memory has just become zeros. One CPU runs, with interrupts off. */
    void (*power_up)(void);
    /* Devices run again, and the hook may sleep. */
    void (*recover)(struct vbe_hook *hook);
};

void vbe_hook_add(struct vbe_hook *hook);
void vbe_hook_remove(struct vbe_hook *hook);
int vbe_quiesce(void);
void vbe_recover(void);

/* Ciphers. vbe_tfm_created() takes what vbe_tfm_serial() said before the cipher was allocated. */

gfp_t vbe_tfm_gfp(const struct crypto_alg *alg, gfp_t gfp);
unsigned long vbe_tfm_serial(void);
void vbe_tfm_created(void *memory, unsigned long serial);
void vbe_tfm_destroyed(void *memory);

/* Encrypted volumes */

struct vbe_volume {
    struct list_head link;
    struct mapped_device *md; /* NULL unless the volume is volatile */
    bool lost;
};

void vbe_volume_add(struct vbe_volume *volume, struct mapped_device *md);
void vbe_volume_remove(struct vbe_volume *volume);

#endif

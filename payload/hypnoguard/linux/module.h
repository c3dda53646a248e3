/* What the parts of the kernel module share. */
#pragma once
#define pr_fmt(format) "hypnoguard: " format

#include <linux/fs.h>
#include <linux/sched.h>

#include "payload/hypnoguard/linux/abi.h"
#include "payload/hypnoguard/request.h"

/* Each string that a function returns is NULL, or why it failed. */

/* region.c: the memory that the payload runs in. Claiming it again does no harm. */
const char *region_claim(void);
void region_release(void);
/* Gives the RAM, if any, that must not be sealed because the firmware writes to it. */
struct e820_range region_clear_work_area(void);

/* uefi.c: what that firmware leaves to a running system. Without it, there is no runtime memory. */
u64 uefi_acpi_pointer(void);
bool uefi_map_runtime(void);
void uefi_unmap_runtime(void);
void uefi_save_runtime(void);
void uefi_restore_runtime(void);

/* payload.c: the payload in its region, and calls into it. */
const char *payload_load(const void __user *image, size_t size);
void payload_unload(void);
const char *payload_prepare(const struct hg_request *request);
void payload_abandon(void);
void __noreturn payload_sleep(u32 pm1a_value, u32 pm1b_value);

/* request.c: what the payload is asked to seal. Only request_for_sleep needs tasks frozen. */
const char *request_create(const struct hg_settings *settings, const u8 *sealing_key);
void request_destroy(void);
const char *request_for_sleep(const struct hg_settings *settings, const struct hg_request **result);

/* selection.c: a set of physical pages, for the scopes that seal less than all of memory. */
struct selection {
    unsigned long *bits;
    unsigned long pages;
};
void select_kernel_memory(struct selection *selection, const void *start, size_t size);
void select_processes(struct selection *selection, const struct hg_settings *settings);

/* pages.c: memory that programs map from the device. */
int pages_mmap(struct file *file, struct vm_area_struct *vma);
void pages_select(struct selection *selection);

/* sleep.c: the hooks in Linux's way to sleep, and the state that they act on. */
extern struct hg_status guard;
int sleep_hooks_install(void);
void sleep_hooks_remove(void);
void *kernel_symbol(const char *name); /* exported or not; only once the hooks are installed */

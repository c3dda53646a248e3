/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

#include <linux/mm.h>
#include <linux/vbe.h>

/* What /proc/vbe shows. */
struct vbe_counts {
    atomic_long_t pages, pages_ever;
    unsigned long power_failures, tasks_removed, pages_lost;
};

extern struct vbe_counts vbe_counts;

/* Whether the firmware has turned SME on for the CPU that asks. */
bool vbe_sme_is_on(void);

/* The key has changed: turn the noise in every volatile page into zeros, and note the loss. */
void vbe_zero_pages(void);
/* Take lost pages out of the page cache. Their volumes must already refuse writes. */
void vbe_drop_lost_pages(void);

void vbe_stop_volumes(void);
void vbe_restart_volumes(bool lost);

/* Returns once each marked task is either frozen or gone. */
void vbe_await_tasks(void);
/* Gives each marked task a new kernel stack, on which it exits when it is thawed. */
void vbe_doom_tasks(void);
int vbe_mark_task(struct task_struct *task);

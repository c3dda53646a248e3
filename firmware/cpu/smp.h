/* Running one function on every core. */
#pragma once

#define SMP_MOST_HELPERS 31 /* further cores stay idle */
#define SMP_STACK_SIZE   8192
#define SMP_OPEN         0x80000000

#ifndef __ASSEMBLER__
/*
 * Runs `work` on this core, and on each other core that starts before this one has finished, so
 * `work` must draw its tasks from a common queue. Returns how many cores took part, once all are
 * done and the others are in INIT again. Their stacks are the caller's to wipe.
 */
unsigned smp_run(void (*work)(void));
#endif

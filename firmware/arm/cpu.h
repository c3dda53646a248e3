/* The Cortex-A7's modes, traps and system registers: the ARMv7-A manual, chapters B1 and B4. */
#pragma once

#define MODE_USER       0x10
#define MODE_SUPERVISOR 0x13
#define MODE_MASK       0x1f
#define PSR_THUMB       (1 << 5)
#define PSR_NO_FIQ      (1 << 6)
/* What user mode may choose of its own state: the flags, the IT block, byte order and Thumb. */
#define PSR_USER_BITS 0xfe0ffe20

#define TRAP_UNDEFINED   0
#define TRAP_CALL        1
#define TRAP_FETCH_ABORT 2
#define TRAP_DATA_ABORT  3
#define TRAP_IRQ         4

#define TRAP_FRAME_SIZE 68

#ifndef __ASSEMBLER__
#include "firmware/lib/types.h"

/* User mode's registers. `pc` is the instruction that trapped or, for a call, the next. */
struct trap_frame {
    uint32_t r[13], sp, lr, pc, psr;
};
_Static_assert(sizeof(struct trap_frame) == TRAP_FRAME_SIZE, "start.S builds this");

struct fpu_state {
    uint32_t words[64], status;
};

/* The program supplies these two. Each runs with interrupts off, and returns into `frame`. */
void chip_main(struct trap_frame *frame);
void chip_trap(struct trap_frame *frame, unsigned kind);

void fpu_save(struct fpu_state *state);
void fpu_restore(const struct fpu_state *state);

#define CPACR     "p15, 0, %0, c1, c0, 2"
#define SCTLR     "p15, 0, %0, c1, c0, 0"
#define TTBR0     "p15, 0, %0, c2, c0, 0"
#define TTBCR     "p15, 0, %0, c2, c0, 2"
#define DACR      "p15, 0, %0, c3, c0, 0"
#define DFSR      "p15, 0, %0, c5, c0, 0"
#define IFSR      "p15, 0, %0, c5, c0, 1"
#define DFAR      "p15, 0, %0, c6, c0, 0"
#define IFAR      "p15, 0, %0, c6, c0, 2"
#define TLBIALL   "p15, 0, %0, c8, c7, 0"
#define TLBIMVA   "p15, 0, %0, c8, c7, 1"
#define PMCR      "p15, 0, %0, c9, c12, 0"
#define PMCNTENS  "p15, 0, %0, c9, c12, 1"
#define PMCCNTR   "p15, 0, %0, c9, c13, 0"
#define TPIDRURW  "p15, 0, %0, c13, c0, 2"
#define CNTFRQ    "p15, 0, %0, c14, c0, 0"
#define CNTV_TVAL "p15, 0, %0, c14, c3, 0"
#define CNTV_CTL  "p15, 0, %0, c14, c3, 1"

#define read_register(name)                                                                        \
    ({                                                                                             \
        uint32_t value;                                                                            \
        __asm__ volatile("mrc " name : "=r"(value));                                               \
        value;                                                                                     \
    })
#define write_register(name, value) __asm__ volatile("mcr " name : : "r"(value) : "memory")

static inline void barrier(void)
{
    __asm__ volatile("dsb; isb" : : : "memory");
}

/* Returns once an interrupt is pending, even with interrupts off. */
static inline void wait_for_interrupt(void)
{
    __asm__ volatile("dsb; wfi" : : : "memory");
}
#endif

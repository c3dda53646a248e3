/* Long mode with physical memory mapped one to one, and the way into it. */
#pragma once
#include "firmware/cpu/x86.h"

/* The first two are the selectors that SKINIT loads (APM 15.27.6). */
#define SELECTOR_CODE32 0x08
#define SELECTOR_DATA   0x10
#define SELECTOR_CODE64 0x18
#define SELECTOR_CODE16 0x20
#define SELECTOR_DATA16 0x28

#ifdef __ASSEMBLER__
/* clang-format off */

/* Loads a selector into every data segment. Clobbers EAX. */
.macro LOAD_DATA_SEGMENTS selector
    mov $\selector, %eax
    .irp segment, ds, es, fs, gs, ss
    mov %eax, %\segment
    .endr
.endm

/*
 * From 32-bit protected mode with paging off and a flat SS, to 64-bit code with the vector
 * registers enabled. It uses no stack. The first core passes build=1, to fill the page tables.
 * Keeps EBP and ESP, and clobbers the other registers.
 */
.macro ENTER_LONG_MODE build=1
    lgdt %ss:gdt_pointer
    LOAD_DATA_SEGMENTS SELECTOR_DATA
    mov $.Lin_long_mode\@, %esi
    .if \build
    jmp long_mode_build_and_enter
    .else
    jmp long_mode_enter
    .endif
    .code64
.Lin_long_mode\@:
.endm

/* Ends the state that a secure launch leaves on a core (APM 15.27.6). Clobbers EAX, ECX and EDX. */
.macro LEAVE_SECURE_STATE
    mov $MSR_VM_CR, %ecx
    rdmsr
    and $~VM_CR_SECURE_BITS, %eax
    wrmsr
    stgi
.endm

/* clang-format on */
#else

/* Takes over a core that is in long mode under another system's tables, on a stack of ours. */
void long_mode_adopt(void);

/* Calls a function on another stack. No register but the result keeps anything that it computed. */
uintptr_t call_on_stack(uintptr_t (*function)(void *), void *argument, void *stack_top);

/* Zeroes the unused part of the current stack, which starts at `bottom`. */
void wipe_dead_stack(void *bottom);
#endif

/* Real-mode code, which must lie below 1 MiB: the operating system leaves us these two pages. */
#pragma once

#define WAKE_STUB_PAGE  0x8a000
#define TRAMPOLINE_PAGE 0x8b000
#define WAKE_FONT       (TRAMPOLINE_PAGE + 0x800) /* see framebuffer.h */

#ifndef __ASSEMBLER__
#include <stdint.h>

/* Writes code, at a multiple of 16, that takes a core from real mode to flat 32-bit `target`. */
void real_mode_install_entry(uintptr_t address, void (*target)(void));

/* Ends the secure state, leaves long mode, and jumps as firmware does to an ACPI waking vector. */
_Noreturn void real_mode_jump(uint32_t vector);
#endif

/* The start-up of a small bare-metal guest, which any Multiboot loader can boot.
 *
 * It enters long mode on one core with interrupts off, memory mapped one to one and the
 * vector registers enabled. It leaves r8 to r15 and the debug and vector registers as they were.
 */
#pragma once

#define MULTIBOOT_BASE 0x100000

#ifndef __ASSEMBLER__
#include <stdint.h>

/* All the memory that the guest occupies, with its zeroed data, stack and page tables. */
extern char multiboot_start[], multiboot_end[];

/* The guest defines this. `information` is what the loader left in EBX. Returning halts. */
void guest_main(uintptr_t information);
#endif

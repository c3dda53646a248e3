/* The first measured instructions. */
#include "firmware/boot/long_mode.h"

/* Intel ICH9 datasheet, 13.7.5. */
#define RESET_CONTROL 0xcf9
#define HARD_RESET    0x06

    .text
    .code32
    .globl skinit_entry
skinit_entry:
    /*
     * A copy of the block launched elsewhere has the same measurement, yet would use unguarded
     * memory through its absolute addresses. A reset takes that measurement away.
     */
    cmp $launch_block, %eax
    je 2f
    mov $RESET_CONTROL, %dx
    mov $HARD_RESET, %al
    out %al, %dx
1:  hlt
    jmp 1b

2:  lgdt %ss:gdt_pointer
    LOAD_DATA_SEGMENTS SELECTOR_DATA
    cld
    mov $launch_variables, %edi
    mov $launch_variables_size, %ecx
    xor %eax, %eax
    rep stosb
    ENTER_LONG_MODE
    call skinit_main

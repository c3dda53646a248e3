/* From a Multiboot loader's flat 32-bit mode to guest_main. See multiboot.h. */
#include "firmware/boot/long_mode.h"
#include "firmware/boot/multiboot.h"

/* Multiboot 0.6.96, 3.1. With the address fields a loader needs no 32-bit ELF file. */
#define HEADER_MAGIC     0x1badb002
#define HEADER_ADDRESSES 0x00010000

#define STACK_SIZE 0x4000

    .section .multiboot, "ax"
    .long HEADER_MAGIC, HEADER_ADDRESSES, -(HEADER_MAGIC + HEADER_ADDRESSES)
    .long multiboot_start, multiboot_start, multiboot_data_end, multiboot_end, multiboot_entry

    .code32
    .globl multiboot_entry
multiboot_entry:
    mov %ebx, %ebp
    mov $stack + STACK_SIZE, %esp
    ENTER_LONG_MODE
    mov %ebp, %edi
    call guest_main
1:  hlt
    jmp 1b

    .bss
    .balign 16
stack:
    .skip STACK_SIZE

/* Saves the registers before any compiled code can change them. */
#include "attacks/scraper/registers.h"
#include "firmware/cpu/x86.h"

    .text
    .globl guest_main
guest_main:
    lea saved_registers(%rip), %rsi
    .irp n, 8, 9, 10, 11, 12, 13, 14, 15
    mov %r\n, REGISTERS_GENERAL + 8 * \n(%rsi)
    .endr

    .set place, REGISTERS_DEBUG
    .irp n, 0, 1, 2, 3, 6, 7
    mov %dr\n, %rax
    mov %rax, place(%rsi)
    .set place, place + 8
    .endr

    fxsave64 REGISTERS_VECTOR(%rsi)
    mov %cr4, %rax
    test $CR4_OSXSAVE, %eax
    jz scrape
    mov $XCR0_VECTORS, %eax
    xor %edx, %edx
    xsave64 REGISTERS_VECTOR(%rsi)
    jmp scrape

    .bss
    .balign 64
    .globl saved_registers
saved_registers:
    .skip REGISTERS_SIZE

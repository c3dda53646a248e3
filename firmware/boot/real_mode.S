#include "firmware/boot/long_mode.h"
#include "firmware/boot/real_mode.h"

/* Copies the code between two labels to RDI. Clobbers RCX, RSI and RDI. */
.macro COPY start, end
    lea \start(%rip), %rsi
    mov $(\end - \start), %ecx
    rep movsb
.endm

    .text
    .globl real_mode_install_entry
real_mode_install_entry:
    mov %rdi, %rax
    mov %esi, %edx
    COPY entry, entry_end
    mov %edx, entry_target - entry(%rax)
    mov gdt_pointer(%rip), %rdx
    mov %rdx, entry_gdt - entry(%rax)
    ret

    .globl real_mode_jump
real_mode_jump:
    mov %edi, %ebx
    mov $TRAMPOLINE_PAGE, %edi
    COPY exit, exit_end
    mov %ebx, %eax                      /* ACPI 6.5, 5.2.10: segment vector >> 4, offset vector & 15 */
    and $15, %eax
    shr $4, %ebx
    mov %ax, TRAMPOLINE_PAGE + exit_target - exit
    mov %bx, TRAMPOLINE_PAGE + exit_target - exit + 2
    LEAVE_SECURE_STATE
    push $SELECTOR_CODE32
    push $1f
    lretq

    .code32
1:  mov $CR0_PE, %eax
    mov %eax, %cr0
    mov $MSR_EFER, %ecx
    xor %eax, %eax
    xor %edx, %edx
    wrmsr
    mov %eax, %cr4
    ljmp $SELECTOR_CODE16, $0

    .section .rodata
    .code16
entry:
    cli
    lgdtl %cs:entry_gdt - entry
    mov %cr0, %eax
    or $CR0_PE, %eax
    mov %eax, %cr0
    mov $SELECTOR_DATA, %ax
    mov %ax, %ss
    ljmpl *%cs:entry_target - entry
entry_target:
    .long 0
    .word SELECTOR_CODE32
entry_gdt:
    .quad 0
entry_end:

exit:
    LOAD_DATA_SEGMENTS SELECTOR_DATA16  /* real mode keeps these limits */
    lidtl %cs:interrupt_vectors - exit
    xor %eax, %eax
    mov %eax, %cr0
    LOAD_DATA_SEGMENTS 0
    ljmpw *%cs:exit_target - exit
exit_target:
    .long 0
interrupt_vectors:
    .word 0x3ff
    .long 0
exit_end:

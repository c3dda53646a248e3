#include "payload/hypercrypt/svm/svm.h"
#include "payload/hypercrypt/svm/switch.h"

/* Runs `action register, offset` over struct registers, but for RSI, which points to it. */
.macro each_register action
    .set .Loffset, 0
    .irp register, rbx, rcx, rdx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    .ifc \register, rsi
    .set .Lrsi, .Loffset
    .else
    \action %\register, .Loffset
    .endif
    .set .Loffset, .Loffset + 8
    .endr
.endm

.macro load register, offset
    mov \offset(%rsi), \register
.endm

.macro store register, offset
    mov \register, \offset(%rax)
.endm

    .text
    .globl switch_to_guest, switch_halt, switch_nmi, switch_stubs

/* The hypervisor uses none of what VMLOAD and VMSAVE move, so that stays the guest's. */
switch_to_guest:
    .irp register, rbx, rbp, r12, r13, r14, r15, rsi
    push %\register
    .endr
    mov %rdi, %rax
    each_register load
    mov .Lrsi(%rsi), %rsi
    vmrun
    pop %rax
    each_register store
    mov %rsi, .Lrsi(%rax)
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret

switch_halt:
    xor %eax, %eax
    test %dil, %dil
    jz 1f
    sti
1:  stgi
halt:
    hlt
    clgi
    cli
    ret

    .balign STUB_SIZE
switch_stubs:
    .set .Lvector, 32
    .rept 256 - 32
    mov $.Lvector, %al
    jmp woken
    .balign STUB_SIZE
    .set .Lvector, .Lvector + 1
    .endr

switch_nmi:
    or $WOKEN_BY_NMI, %eax
/* Lets no second interrupt in, and skips the HLT if the event came before it. */
woken:
    andl $~RFLAGS_IF, 16(%rsp)
    cmpq $halt, (%rsp)
    jne 1f
    incq (%rsp)
1:  iretq

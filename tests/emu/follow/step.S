/* step(state, code): loads every register from `state`, calls `code`, and stores them again.
 * test_rules.py has the layout. R15 points to the state's memory.
 */
#define GENERAL 832
#define FLAGS   (GENERAL + 128)
#define MEMORY  1024
#define PARTS   7 /* x87, SSE and AVX */

.macro each operation
    .set number, 0
    .irp name, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14
    .ifnc \name, rsp
    \operation \name, (GENERAL - MEMORY + 8 * number)
    .endif
    .set number, number + 1
    .endr
.endm
.macro load name, at
    mov \at(%r15), %\name
.endm
.macro store name, at
    mov %\name, \at(%r15)
.endm

    .globl step
step:
    .irp name, rbx, rbp, r12, r13, r14, r15, rsi
    push %\name
    .endr
    lea MEMORY(%rdi), %r15
    mov $PARTS, %eax
    xor %edx, %edx
    xrstor -MEMORY(%r15)
    pushq FLAGS - MEMORY(%r15)
    andq $0x8d5, (%rsp)
    popf
    each load
    call *(%rsp)
    each store
    pushf
    popq FLAGS - MEMORY(%r15)
    mov $PARTS, %eax
    xor %edx, %edx
    xsave -MEMORY(%r15)
    .irp name, rsi, r15, r14, r13, r12, rbp, rbx
    pop %\name
    .endr
    fninit
    ret

    .section .note.GNU-stack, "", @progbits

/* Where the other cores start. One that comes too late changes no memory. */
#include "firmware/boot/long_mode.h"
#include "firmware/cpu/smp.h"

    .text
    .code32
    .globl smp_entry
smp_entry:
    ENTER_LONG_MODE build=0
    mov smp_gate(%rip), %eax
1:  mov %eax, %ebx
    xor $SMP_OPEN, %ebx                 /* this core's number; huge if the gate is shut */
    cmp $SMP_MOST_HELPERS, %ebx
    jae 2f
    lea 1(%rax), %ecx
    lock cmpxchg %ecx, smp_gate(%rip)
    jne 1b

    inc %ebx
    imul $SMP_STACK_SIZE, %ebx, %esp
    add $smp_stacks, %esp
    call smp_help
    .irp register, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d
    xor %\register, %\register
    .endr
    lock incl smp_finished(%rip)

2:  LEAVE_SECURE_STATE                  /* or the INIT that parks this core would be held off */
3:  hlt
    jmp 3b

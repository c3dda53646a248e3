/* What a careful program does after it has worked with a key. */
#pragma once

#include <string.h>

/* All that a function may change without restoring it. */
static inline void clear_registers(void)
{
    __asm__ volatile(
        "vzeroall\n"
        ".rept 8; fldz; .endr; .rept 8; fstp %%st(0); .endr\n"
        ".irp r, eax, ecx, edx, esi, edi, r8d, r9d, r10d, r11d; xor %%\\r, %%\\r; .endr"
        :
        :
        : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc", "memory");
}

/* The registers, and the stack that the caller's earlier calls have used. */
__attribute__((noinline)) static void tidy(void)
{
    clear_registers();
    __asm__ volatile("lea -0x10000(%%rsp), %%rdi; mov $0x10000, %%ecx; xor %%eax, %%eax; rep stosb"
                     :
                     :
                     : "rax", "rcx", "rdi", "memory");
}

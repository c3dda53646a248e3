/* The key's way between the debug registers and the MTRRs, through RSI, RAX and RDX only. */
#include "payload/hypercrypt/key/park.h"
#include "payload/tresor/function.inc"

#define FIRST_MSR (MSR_MTRR_PAIRS + 2 * PARK_FIRST_PAIR)

.macro clear_general
    xor %eax, %eax
    xor %edx, %edx
    xor %esi, %esi
.endm

function cipher_park_key
    mov $FIRST_MSR, %ecx
    .irp n, 0, 1, 2, 3
    mov %dr\n, %rsi
    .rept PARK_PIECES
    mov %esi, %eax
    and $(1 << PARK_BITS) - 1, %eax
    shl $PARK_SHIFT, %rax
    mov %rax, %rdx
    shr $32, %rdx
    wrmsr
    inc %ecx
    shr $PARK_BITS, %rsi
    .endr
    mov 8 * \n(%rdi), %rax
    mov %rax, %dr\n
    .endr
    clear_general
end_function cipher_park_key

function cipher_unpark_key
    mov $2 * PARK_END_PAIR + MSR_MTRR_PAIRS, %ecx
    .irp n, 3, 2, 1, 0
    mov %dr\n, %rax
    mov %rax, 8 * \n(%rdi)
    xor %esi, %esi
    .rept PARK_PIECES
    dec %ecx
    rdmsr
    shl $32, %rdx
    or %rdx, %rax
    shr $PARK_SHIFT, %rax
    shl $PARK_BITS, %rsi
    or %rax, %rsi
    xor %eax, %eax
    xor %edx, %edx
    wrmsr
    .endr
    mov %rsi, %dr\n
    .endr
    clear_general
end_function cipher_unpark_key

/*
 * One vocabulary for three vector widths. The including file defines VL, the vector length in
 * bytes, and SUFFIX for the names of its functions.
 *
 * Only registers 0 to 15 are used, so that one instruction clears them all. Operands are in AT&T
 * order. With VL == 16 nothing needs AVX, and memory operands must be aligned unless a macro
 * says otherwise.
 */
#include "payload/crypto/layout.h"

#define PASTE_(a, b) a##b
#define PASTE(a, b)  PASTE_(a, b)
#define NAME(name)   PASTE(name##_, SUFFIX)

#if VL == 16
#define V(n) %xmm##n
#define NTH  %xmm\n /* inside `.irp n` */
#elif VL == 32
#define V(n) %ymm##n
#define NTH  %ymm\n
#else
#define V(n) %zmm##n
#define NTH  %zmm\n
#endif

/* How far the loops read ahead: enough lines in flight to hide the memory's latency. */
#define PREFETCH_DISTANCE       4096
#define CHAIN_PREFETCH_DISTANCE 256 /* in each of many chains */

.macro function name
    .text
    .globl \name
    .hidden \name
    .type \name, @function
    .balign 16
\name:
.endm

/* Clears every vector register and returns. */
.macro end_function name
#if VL == 16
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    xorps %xmm\n, %xmm\n
    .endr
#else
    vzeroall
#endif
    ret
    .size \name, . - \name
.endm

/* Copies a vector; memory may be unaligned. */
.macro move from, to
#if VL == 16
    movups \from, \to
#else
    vmovups \from, \to
#endif
.endm

/* Fills every 128-bit lane from 16 unaligned bytes. */
.macro broadcast from, to
#if VL == 16
    movups \from, \to
#elif VL == 32
    vbroadcasti128 \from, \to
#else
    vbroadcasti32x4 \from, \to
#endif
.endm

/* to = b `insn` a, with an optional immediate. `to` may be b, but not a. */
.macro op insn, a, b, to, immediate
#if VL == 16
    .ifnc \b, \to
    .ifc \a, \to
    .error "the destination would overwrite a source"
    .endif
    movaps \b, \to
    .endif
    .ifb \immediate
    \insn \a, \to
    .else
    \insn $\immediate, \a, \to
    .endif
#else
    .ifb \immediate
    v\insn \a, \b, \to
    .else
    v\insn $\immediate, \a, \b, \to
    .endif
#endif
.endm

/* to = a ^ b */
.macro xor2 a, b, to
#if VL == 64
    vpxord \a, \b, \to
#else
    op pxor, \a, \b, \to
#endif
.endm

/* to ^= a ^ b */
.macro xor3 a, b, to
#if VL == 64
    vpternlogd $0x96, \a, \b, \to
#else
    xor2 \a, \to, \to
    xor2 \b, \to, \to
#endif
.endm

/* to ^= unaligned memory. May clobber `scratch`. */
.macro xor_unaligned from, to, scratch
#if VL == 16
    move \from, \scratch
    xor2 \scratch, \to, \to
#else
    xor2 \from, \to, \to
#endif
.endm

/* Exchanges the two 64-bit halves of every lane. */
.macro swap_halves from, to
#if VL == 16
    pshufd $0x4e, \from, \to
#else
    vpshufd $0x4e, \from, \to
#endif
.endm

/* Asks for the `size` bytes that a loop at `pointer` will reach later. */
.macro read_ahead pointer, size
    .set .Lline, 0
    .rept \size / CACHE_LINE
    prefetcht0 PREFETCH_DISTANCE + .Lline(\pointer)
    .set .Lline, .Lline + CACHE_LINE
    .endr
.endm

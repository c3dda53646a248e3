/* Lets the functions between TARGET_BEGIN("avx2") and TARGET_END use those instructions, under GCC
 * and under clang. The caller must check that the CPU has them. The other macros name what the
 * two compilers spell differently. */
#pragma once
#include <immintrin.h> /* Its functions name their own targets, so it must come first. */

#define PRAGMA(text) _Pragma(#text)

#ifdef __clang__
#define TARGET_BEGIN(features)                                                                     \
    PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define TARGET_END PRAGMA(clang attribute pop)
#define NOT_VECTORISED
#define AVX512_CLONE "avx512bw"
#else
#define TARGET_BEGIN(features) PRAGMA(GCC push_options) PRAGMA(GCC target(features))
#define TARGET_END             PRAGMA(GCC pop_options)
#define NOT_VECTORISED         __attribute__((optimize("no-tree-vectorize")))
#define AVX512_CLONE           "arch=x86-64-v4"
#endif

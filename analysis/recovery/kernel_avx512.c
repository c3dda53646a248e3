/* The decoder's kernel for AVX-512 with GFNI, which computes the S-box in one instruction. */
#include <stdint.h>

#include "../target.h"

TARGET_BEGIN("avx512f,avx512bw,gfni,bmi,bmi2")

#define LANES  64
#define KERNEL recovery_kernel_avx512

/* The S-box's affine map (FIPS 197, 5.1.1) and its inverse, as GF2P8AFFINEQB matrices. */
#define AFFINE                  0xf1e3c78f1f3e7cf8
#define AFFINE_CONSTANT         0x63
#define INVERSE_AFFINE          0xa44992254a942952
#define INVERSE_AFFINE_CONSTANT 0x05
#define IDENTITY                0x0102040810204080

typedef uint8_t bytes __attribute__((vector_size(LANES)));
typedef uint16_t words __attribute__((vector_size(LANES)));

static inline bytes look_up(const uint8_t table[16], bytes index)
{
    __m512i copies = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table));
    return (bytes)_mm512_shuffle_epi8(copies, (__m512i)index);
}

static inline bytes substitute(bytes x)
{
    return (bytes)_mm512_gf2p8affineinv_epi64_epi8((__m512i)x, _mm512_set1_epi64(AFFINE),
                                                   AFFINE_CONSTANT);
}

static inline bytes unsubstitute(bytes x)
{
    __m512i inverse = _mm512_gf2p8affine_epi64_epi8((__m512i)x, _mm512_set1_epi64(INVERSE_AFFINE),
                                                    INVERSE_AFFINE_CONSTANT);
    return (bytes)_mm512_gf2p8affineinv_epi64_epi8(inverse, _mm512_set1_epi64(IDENTITY), 0);
}

static inline uint64_t top_bits(bytes x)
{
    return _mm512_movepi8_mask((__m512i)x);
}

#include "kernel.h"

TARGET_END

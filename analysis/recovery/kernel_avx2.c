/* The decoder's kernel for AVX2. The S-box is a last AES round with its row shift undone. */
#include <stdint.h>

#include "../target.h"

TARGET_BEGIN("avx2,aes")

#define LANES  32
#define KERNEL recovery_kernel_avx2

typedef uint8_t bytes __attribute__((vector_size(LANES)));
typedef uint16_t words __attribute__((vector_size(LANES)));

static const uint8_t shift_rows[16] = {0, 5, 10, 15, 4, 9, 14, 3, 8, 13, 2, 7, 12, 1, 6, 11};
static const uint8_t unshift_rows[16] = {0, 13, 10, 7, 4, 1, 14, 11, 8, 5, 2, 15, 12, 9, 6, 3};

static inline __m256i twice(const uint8_t table[16])
{
    return _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table));
}

static inline bytes look_up(const uint8_t table[16], bytes index)
{
    return (bytes)_mm256_shuffle_epi8(twice(table), (__m256i)index);
}

static inline bytes substitute(bytes x)
{
    __m256i state = _mm256_shuffle_epi8((__m256i)x, twice(unshift_rows));
    __m128i zero = _mm_setzero_si128();
    return (bytes)_mm256_set_m128i(_mm_aesenclast_si128(_mm256_extracti128_si256(state, 1), zero),
                                   _mm_aesenclast_si128(_mm256_castsi256_si128(state), zero));
}

static inline bytes unsubstitute(bytes x)
{
    __m256i state = _mm256_shuffle_epi8((__m256i)x, twice(shift_rows));
    __m128i zero = _mm_setzero_si128();
    return (bytes)_mm256_set_m128i(_mm_aesdeclast_si128(_mm256_extracti128_si256(state, 1), zero),
                                   _mm_aesdeclast_si128(_mm256_castsi256_si128(state), zero));
}

static inline uint64_t top_bits(bytes x)
{
    return (uint32_t)_mm256_movemask_epi8((__m256i)x);
}

#include "kernel.h"

TARGET_END

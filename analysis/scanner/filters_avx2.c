#include "../target.h"

TARGET_BEGIN("avx2,popcnt")

#define FILTERS       filters_avx2
#define WIDTH         32
#define MINIMUM(a, b) _mm256_min_epu8(a, b)
#define ZERO_BYTES(v) (uint32_t) _mm256_movemask_epi8(_mm256_cmpeq_epi8(v, _mm256_setzero_si256()))
#define TOP_BITS(v)   _mm256_movemask_ps((__m256)(v))

#include "filters_body.h"

TARGET_END

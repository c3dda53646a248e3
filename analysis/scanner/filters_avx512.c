#include "../target.h"

TARGET_BEGIN("avx512f,avx512bw,popcnt")

#define FILTERS       filters_avx512
#define WIDTH         64
#define MINIMUM(a, b) _mm512_min_epu8(a, b)
#define ZERO_BYTES(v) _mm512_cmpeq_epi8_mask(v, _mm512_setzero_si512())
#define TOP_BITS(v)   _mm512_cmplt_epi32_mask(v, _mm512_setzero_si512())

#include "filters_body.h"

TARGET_END

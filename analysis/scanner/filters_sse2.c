#include <emmintrin.h>

#define FILTERS       filters_sse2
#define WIDTH         16
#define MINIMUM(a, b) _mm_min_epu8(a, b)
#define ZERO_BYTES(v) (uint32_t) _mm_movemask_epi8(_mm_cmpeq_epi8(v, _mm_setzero_si128()))
#define TOP_BITS(v)   _mm_movemask_ps((__m128)(v))

#include "filters_body.h"

/* The body of each `struct filters`. The file that includes it defines FILTERS, the table's name;
 * WIDTH, in bytes; and these, over __m128i or its wider kin:
 *
 *     MINIMUM(a, b)        of unsigned bytes
 *     ZERO_BYTES(v)        a bit for each byte that is zero
 *     TOP_BITS(v)          the top bit of each 32-bit word
 *     GATHER(table, index) of 32-bit words
 */
#include "filters.h"

typedef long long vector __attribute__((vector_size(WIDTH)));
typedef uint8_t bytes __attribute__((vector_size(WIDTH)));
typedef uint32_t words __attribute__((vector_size(WIDTH)));

#define ZERO_RUN  256
#define ALL_BYTES (~0ull >> (64 - WIDTH))

static inline vector load(const uint8_t *at)
{
    vector value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t holding(const uint8_t *line, const int *distances, size_t count)
{
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (int part = 0; part < LINE; part += WIDTH) {
        const uint8_t *at = line + part;
        vector a = load(at), b = load(at + 4), sum = a ^ b;
        vector least = sum ^ load(at + distances[0]);
#pragma GCC unroll 16
        for (size_t i = 1; i < count; i++)
            least = MINIMUM(least, sum ^ load(at + distances[i]));
        uint64_t trivial = ZERO_BYTES(MINIMUM(MINIMUM(a, b), sum));
        bits |= (ZERO_BYTES(least) & ~trivial) << part;
    }
    return bits;
}

/* Most of an idle machine's memory is zeros, which this passes at the speed of the cache. */
static size_t skip_zeros(const uint8_t *data, size_t from, size_t to)
{
    for (; from < to; from += ZERO_RUN) {
        vector any = {0};
#pragma GCC unroll 16
        for (int part = 0; part < ZERO_RUN; part += WIDTH)
            any |= load(data + from + part);
        if (ZERO_BYTES(any) != ALL_BYTES)
            return from;
    }
    return to;
}

static size_t next_schedule_line(const uint8_t *data, size_t from, size_t to)
{
    int distances[ORDERS * KEY_SIZES];
    memcpy(distances, relation_distance, sizeof distances);
    while ((from = skip_zeros(data, from, to)) < to) {
        for (size_t end = smaller(from + 8 * ZERO_RUN, to); from < end; from += LINE) {
            uint64_t bits = holding(data + from, distances, COUNT(distances));
            uint64_t in_rows = holding(data + from, row_distances, COUNT(row_distances));
            if (__builtin_popcountll(bits) >= RELATIONS_IN_A_LINE ||
                __builtin_popcountll(in_rows) >= RELATIONS_IN_A_LINE)
                return from;
        }
    }
    return to;
}

static uint64_t relations(const uint8_t *line, int distance)
{
    return holding(line, &distance, 1);
}

static size_t seeds(const struct seed_filter *shared, const uint8_t *data, size_t size,
                    uint16_t *found)
{
    const struct seed_filter filter = *shared;
    size_t count = 0;
    for (size_t at = 0; at < size; at += WIDTH) {
        if (ZERO_BYTES(load(data + at) | load(data + at + 4)) == ALL_BYTES)
            continue;
        for (size_t phase = at; phase < at + 4; phase += filter.stride) {
            words seed = (words)load(data + phase) & filter.mask;
            words word = (words)GATHER(filter.words, seed * SEED_WORD_HASH >> filter.shift);
            words bits = seed * SEED_BITS_HASH;
            words all =
                word << (bits >> 27) & word << (bits >> 22 & 31) & word << (bits >> 17 & 31);
            for (uint32_t passed = TOP_BITS((vector)all); passed; passed &= passed - 1)
                found[count++] = phase + 4 * __builtin_ctz(passed);
        }
    }
    return count;
}

#if WIDTH == 64
#define SHUFFLE(table, index) _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), index)
#elif WIDTH == 32
#define SHUFFLE(table, index) _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), index)
#endif

/* A bit for each position at which an anchor could start. */
static inline uint64_t anchored(const uint8_t *at, const struct anchors *anchors)
{
#ifdef SHUFFLE
    vector fits = ~(vector){0};
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++)
        fits &= SHUFFLE(_mm_loadu_si128((const __m128i *)anchors->by_nibble[k]), load(at + k));
    return ZERO_BYTES(fits) ^ ALL_BYTES;
#else
    uint64_t bits = 0;
    for (int k = 0; k < 4; k++) {
        words fits = {0};
        for (size_t i = 0; i < anchors->count; i++)
            fits |= (words)((words)load(at + k) == anchors->values[i]);
        bits |= (~ZERO_BYTES((vector)fits) & ALL_BYTES / 15) << k;
    }
    return bits;
#endif
}

static size_t next_anchor(const uint8_t *data, size_t from, size_t to,
                          const struct anchors *anchors)
{
    while ((from = skip_zeros(data, from, to)) < to) {
        for (size_t end = smaller(from + 8 * ZERO_RUN, to); from < end; from += WIDTH) {
            uint64_t bits = anchored(data + from, anchors);
            if (bits)
                return smaller(from + __builtin_ctzll(bits), to);
        }
    }
    return to;
}

const struct filters FILTERS = {skip_zeros, next_schedule_line, relations, seeds, next_anchor};

/* The body of each `struct filters`. The file that includes it defines FILTERS, the table's name;
 * WIDTH, in bytes; and these, over __m128i or its wider kin:
 *
 *     MINIMUM(a, b)        of unsigned bytes
 *     ZERO_BYTES(v)        a bit for each byte that is zero
 *     TOP_BITS(v)          the top bit of each 32-bit word
 */
#include "../target.h"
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

/* The seeds that are looked up together. */
#define LANES        (WIDTH / 4)
#define SEED_VECTORS (256 / LANES)

typedef uint64_t pairs __attribute__((vector_size(WIDTH)));
typedef uint64_t pair __attribute__((may_alias));

/* Plain loads, in a loop of their own, are quicker than a gather instruction. */
__attribute__((noinline)) NOT_VECTORISED static void gather(const uint32_t *table, pair *slots)
{
#pragma GCC unroll 16
    for (int i = 0; i < SEED_VECTORS * LANES / 2; i++)
        slots[i] = table[(uint32_t)slots[i]] | (uint64_t)table[slots[i] >> 32] << 32;
}

/* Where the seeds of vector `i` start. */
static inline size_t start_of(size_t i, size_t stride)
{
    return i / (4 / stride) * WIDTH + i % (4 / stride) * stride;
}

__attribute__((always_inline)) static inline size_t seeds_at(const struct seed_filter filter,
                                                             const uint8_t *data, size_t size,
                                                             size_t stride, size_t pass,
                                                             uint16_t *found)
{
    const size_t block_size = SEED_VECTORS * LANES * stride;
    words turn;
    for (int lane = 0; lane < LANES; lane++)
        turn[lane] = lane % 4;
    size_t count = 0;
    for (size_t block = 0; block < size; block += block_size) {
        const uint8_t *from = data + block;
        if (skip_zeros(from, 0, block_size) == block_size && !load64(from + block_size))
            continue;
        words seeds[SEED_VECTORS], slots[SEED_VECTORS];
#pragma GCC unroll 16
        for (size_t i = 0; i < SEED_VECTORS; i++) {
            const uint8_t *at = from + start_of(i, stride);
            seeds[i] = (words)load(at);
#pragma GCC unroll 4
            for (uint32_t k = 0; k < 4 && stride == 4; k++)
                seeds[i] ^= (words)load(at + period_at(pass, 4 * k)) & (words)(turn == k);
            slots[i] = (seeds[i] & filter.mask) * SEED_WORD_HASH >> filter.shift;
        }
        gather(filter.words, (pair *)slots);
        for (size_t first = 0; first < SEED_VECTORS; first += 64 / LANES) {
            uint64_t passed = 0;
#pragma GCC unroll 16
            for (size_t i = 0; i < 64 / LANES; i++) {
                words seed = seeds[first + i], word = slots[first + i];
                words bits = (seed & filter.mask) * SEED_BITS_HASH;
                words all = word << (bits >> 27) & word << (bits >> 22 & 31) &
                            word << (bits >> 17 & 31) & word << (bits >> 12 & 31);
                passed |= (uint64_t)TOP_BITS((vector)(all & (seed | -seed))) << i * LANES;
            }
            /* One often passes by chance, and that must not cost a branch. */
            do {
                size_t lane = __builtin_ctzll(passed | 1ull << 63);
                found[count] = block + start_of(first + lane / LANES, stride) + lane % LANES * 4;
                count += passed != 0;
            } while (passed &= passed - 1);
        }
    }
    return count;
}

static size_t seeds(const struct seed_filter *filter, const uint8_t *data, size_t size, size_t pass,
                    uint16_t *found)
{
    return pass                  ? seeds_at(*filter, data, size, 4, pass, found)
           : filter->stride == 2 ? seeds_at(*filter, data, size, 2, 0, found)
                                 : seeds_at(*filter, data, size, 1, 0, found);
}

/* A bit for the first of each eight bits of which any is set. */
static inline uint64_t any_of_eight(uint64_t bits)
{
    const uint64_t lows = 0x0101010101010101, rest = 0x7f * lows;
    return (((bits & rest) + rest) | bits) >> 7 & lows;
}

/* Zero for each byte that is 0 or 0xff. */
static inline vector unless_padding(const uint8_t *at)
{
    return MINIMUM(load(at), ~load(at));
}

static uint64_t worth_marking(const uint8_t *data, size_t lines)
{
    uint64_t worth = 0;
    for (size_t line = 0; line < lines; line++) {
        uint64_t any = 0;
#pragma GCC unroll 4
        for (int part = 0; part < LINE; part += WIDTH, data += WIDTH) {
            /* However wide the bytes are, the next and the third after each are padding. */
            any |= ZERO_BYTES(unless_padding(data + 1) | unless_padding(data + 3)) &
                   ~ZERO_BYTES(load(data));
            bytes c = (bytes)load(data);
            any |= TOP_BITS((vector)((pairs)((c | (c - '\t')) & 0x80) == 0));
        }
        worth |= (uint64_t)(any != 0) << line;
    }
    return worth;
}

static struct marks mark(const uint8_t *line)
{
    uint64_t padding = 0, next = 0, digits = 0, others = 0;
#pragma GCC unroll 4
    for (int part = 0; part < LINE; part += WIDTH) {
        bytes c = (bytes)load(line + part);
        padding |= (uint64_t)ZERO_BYTES(unless_padding(line + part)) << part;
        next |= (uint64_t)ZERO_BYTES(unless_padding(line + LINE + part)) << part;
        digits |= (ZERO_BYTES((vector)IS_HEX_DIGIT(c, bytes)) ^ ALL_BYTES) << part;
        others |= (uint64_t)ZERO_BYTES((vector)IS_SEPARATOR(c, bytes)) << part;
    }
    return (struct marks){(unsigned __int128)next << 64 | padding,
                          any_of_eight(digits) & ~any_of_eight(others & ~digits)};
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

const struct filters FILTERS = {
    skip_zeros, next_schedule_line, relations, seeds, worth_marking, mark, next_anchor,
};

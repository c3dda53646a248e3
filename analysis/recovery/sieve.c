/*
 * Finds places that may hold a decayed schedule.
 *
 * Most schedule words satisfy w[i] ^ w[i - 1] ^ w[i - Nk] = 0, bit by bit, and where two
 * neighbours do, so does w[i] ^ w[i - 2] ^ w[i - 2 Nk]. Decay leaves a trace of
 * each such relation in how many of its three bits are set. A place's score is the likelihood ratio
 * of those counts, against decayed random data. The loops are written for the vectoriser.
 */
#include <stdbool.h>
#include <string.h>

#include "../target.h"
#include "recovery.h"

#define BLOCK 1024 /* places scored together */

#define BLOCK_WORDS (BLOCK + AES_MAX_WORDS)
#define FINE_BITS   6 /* of a weight, below the score's unit */

enum ground {
    GROUND_ZEROS,
    GROUND_UNCLEAR,
    GROUND_ONES,
    GATED
};

/* No one word can sink a place, since a stripe edge may cross it; nor can the sum overflow. */
#define WORST_WORD (-10 * SIEVE_UNIT)
#define BEST_WORD  (24 * SIEVE_UNIT)

/* Chi-squared with 63 and with 6 degrees of freedom passes these about once in a million. */
#define UNEVEN_COLUMNS 132
#define UNEVEN_FIELDS  38

#define INLINE static inline __attribute__((always_inline))

INLINE uint32_t word_at(const uint8_t *data, int i)
{
    uint32_t word;
    memcpy(&word, data + 4 * (ptrdiff_t)i, sizeof(word));
    return word;
}

INLINE int count_ones(uint32_t x)
{
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    x = (x + (x >> 4)) & 0x0f0f0f0f;
    x += x >> 8;
    return (int)((x + (x >> 16)) & 0x3f);
}

INLINE int lesser(int a, int b)
{
    return a < b ? a : b;
}

/*
 * Pointers, counters and text satisfy linear relations too, but their bits keep to columns. In a
 * schedule every bit of a 64-bit word is set equally often.
 */
INLINE bool has_even_columns(const uint8_t *window, int size)
{
    int rows = size / 8, total = 0, squares = 0;
    for (int bit = 0; bit < 8; bit++) {
        uint64_t counts = 0, row;
        for (int i = 0; i < rows; i++) {
            memcpy(&row, window + 8 * i, sizeof(row));
            counts += row >> bit & 0x0101010101010101;
        }
        for (int byte = 0; byte < 8; byte++) {
            int count = (int)(counts >> 8 * byte & 0xff);
            total += count;
            squares += count * count;
        }
    }
    double mean = total / 64.0;
    return squares - total * mean < UNEVEN_COLUMNS * mean * (1 - mean / rows);
}

/* The same for arrays of records whose length in words has an odd factor, such as 24 bytes. */
INLINE bool has_even_fields(const int *ones, int words)
{
    for (int period = 3; period <= 7; period += 2) {
        int rows = words / period, total = 0, squares = 0;
        for (int field = 0; field < period; field++) {
            int count = 0;
            for (int row = 0; row < rows; row++)
                count += ones[row * period + field];
            total += count;
            squares += count * count;
        }
        double mean = (double)total / period;
        if (squares - total * mean >= UNEVEN_FIELDS * mean * (1 - mean / (32 * rows)))
            return false;
    }
    return true;
}

/* Guesses each word's ground state from the span that ends in it. False if no window can pass. */
INLINE bool survey(const struct sieve *sieve, int nk, const uint8_t *data, int words,
                   int *restrict ones, int *restrict ground)
{
    const struct sieve s = *sieve;
    int plausible = 0;
    for (int i = 0; i < words; i++) {
        ones[i] = count_ones(word_at(data, i));
        plausible += lesser(ones[i], 32 - ones[i]) >= s.word_least;
    }
    if (plausible < 4 * nk)
        return false;

    for (int i = nk; i < words; i++) {
        int span = 0;
        for (int back = 0; back <= nk; back++)
            span += ones[i - back];
        int rare = lesser(span, 32 * (nk + 1) - span);
        int state = rare == span ? GROUND_ZEROS : GROUND_ONES;
        state = rare < s.span_unclear ? state : GROUND_UNCLEAR;
        bool gated = (rare < s.span_least) | (lesser(ones[i], 32 - ones[i]) < s.word_least);
        ground[i] = gated ? GATED : state;
    }
    return true;
}

/* Sets worth[i] for the relation between words i, i - step and i - step * nk. */
INLINE void score_relations(const struct sieve *sieve, int nk, int step, const uint8_t *data,
                            int words, const int *ones, const int *ground, int16_t *restrict worth)
{
    int weight[3][4];
    for (int g = 0; g < 3; g++)
        for (int count = 0; count < 4; count++)
            weight[g][count] = (int)(sieve->weight[g][count] * SIEVE_UNIT * (1 << FINE_BITS));

    for (int i = step * nk; i < words; i++) {
        int near = i - step, far = i - step * nk;
        uint32_t a = word_at(data, i), b = word_at(data, near), c = word_at(data, far);
        int three = count_ones(a & b & c), one = count_ones(a ^ b ^ c) - three;
        int two = (ones[i] + ones[near] + ones[far] - 3 * three - one) >> 1;
        int counts[4] = {32 - one - two - three, one, two, three};

        int state = ground[i] == ground[far + nk] ? ground[i] : GROUND_UNCLEAR;
        int zeros = -(state == GROUND_ZEROS), all_ones = -(state == GROUND_ONES);
        int score = 1 << (FINE_BITS - 1);
        for (int count = 0; count < 4; count++)
            score += counts[count] * ((weight[GROUND_ZEROS][count] & zeros) |
                                      (weight[GROUND_ONES][count] & all_ones) |
                                      (weight[GROUND_UNCLEAR][count] & ~(zeros | all_ones)));
        score = lesser(score >> FINE_BITS, BEST_WORD);
        worth[i] = (int16_t)((ground[i] == GATED) | (score < WORST_WORD) ? WORST_WORD : score);
    }
}

/* Scores the places `first`, `first` + 4, ... and appends the hits. */
INLINE size_t sift(const struct sieve *sieve, int nk, const uint8_t *data, size_t first, int places,
                   struct hit *hits, size_t count, size_t room)
{
    int size = schedule_bytes(4 * nk), words = places + size / 4 - 1;
    int tax = first % 4 ? sieve->unaligned_tax : 0;
    int ones[BLOCK_WORDS], ground[BLOCK_WORDS];
    int16_t direct[BLOCK_WORDS], derived[BLOCK_WORDS], score[BLOCK], best = INT16_MIN;
    if (!survey(sieve, nk, data + first, words, ones, ground))
        return count;
    score_relations(sieve, nk, 1, data + first, words, ones, ground, direct);
    score_relations(sieve, nk, 2, data + first, words, ones, ground, derived);

    for (int place = 0; place < places; place++) {
        int16_t total = (int16_t)-tax;
#pragma GCC unroll 64
        for (int i = nk; i < size / 4; i++) {
            if (aes_word_is_linear(i, nk))
                total = (int16_t)(total + direct[place + i]);
            if (i >= 2 * nk && aes_word_is_linear(i, nk) && aes_word_is_linear(i - 1, nk))
                total = (int16_t)(total + derived[place + i]);
        }
        score[place] = total;
        best = total > best ? total : best;
    }
    for (int place = 0; best >= sieve->threshold && place < places; place++) {
        size_t offset = first + 4 * (size_t)place;
        if (score[place] < sieve->threshold || !has_even_columns(data + offset, size) ||
            !has_even_fields(ones + place, size / 4))
            continue;
        if (count < room)
            hits[count] = (struct hit){(uint32_t)offset, score[place]};
        count++;
    }
    return count;
}

INLINE size_t sift_all(const struct sieve *sieve, int nk, const uint8_t *data, size_t size,
                       struct hit *hits, size_t room)
{
    size_t count = 0, window = (size_t)schedule_bytes(4 * nk);
    for (size_t block = 0; block + window <= size; block += 4 * BLOCK)
        for (size_t first = block; first < block + 4 && first + window <= size; first++) {
            size_t places = (size - window - first) / 4 + 1;
            count = sift(sieve, nk, data, first, places < BLOCK ? (int)places : BLOCK, hits, count,
                         room);
        }
    return count;
}

/* Static, because clang 14 exports a cloned function under another name. */
__attribute__((target_clones(AVX512_CLONE, "avx2", "default"))) static size_t
sift_on_this_cpu(const struct sieve *sieve, const uint8_t *data, size_t size, struct hit *hits,
                 size_t room)
{
    switch (sieve->key_bytes) {
    case 16:
        return sift_all(sieve, 4, data, size, hits, room);
    case 24:
        return sift_all(sieve, 6, data, size, hits, room);
    default:
        return sift_all(sieve, 8, data, size, hits, room);
    }
}

size_t recovery_sieve(const struct sieve *sieve, const uint8_t *data, size_t size, struct hit *hits,
                      size_t room)
{
    return sift_on_this_cpu(sieve, data, size, hits, room);
}

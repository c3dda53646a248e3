/* The loops that touch every byte. They only rule places out; scalar code judges what is left.
 * filters_body.h is compiled once per instruction set. */
#pragma once

#include "scanner.h"

#define LINE 64

/* Most words of an AES schedule are the XOR of their neighbour and of the word one key length
 * back. That holds byte by byte, so it survives any alignment, swapped bytes and InvMixColumns:
 *
 *     data[p] ^ data[p + 4] == data[p + distance]
 *
 * The distance depends on the key's size (columns) and on the order of the words (rows). */
enum order {
    ORDER_FORWARD = 0,
    ORDER_ROUNDS_REVERSED = 1,
    ORDER_COLUMNS_REVERSED = 2,
    ORDER_REVERSED = ORDER_ROUNDS_REVERSED | ORDER_COLUMNS_REVERSED,
    ORDERS
};
#define KEY_SIZES 3
static const int relation_distance[ORDERS][KEY_SIZES] = {
    {-12, -20, -28},
    {20, 12, 36},
    {-16, -8, -32},
    {16, 24, 32},
};

/* Java and .NET may keep each round key in an array of its own, with a header before it. Rows that
 * lie 32 or 40 bytes apart give these distances, and -28 as above. */
static const int row_distances[] = {-36, -44, -60, -76};

/* The sparsest layout, AES-192 with its rounds reversed, has 68 such bytes, of which 10 bit errors
 * break 20. They touch four lines at most, so one line has 12. Two more may fail as trivial. */
#define RELATIONS_IN_A_LINE 10

/* Strings of four bytes, each from 0 to 127, and the first not 0. */
struct anchors {
    const uint32_t *values;
    size_t count;
    /* For each place and low half of a byte: bit i % 8 is set if anchor i has that. */
    uint8_t by_nibble[4][16];
};

/* A Bloom filter over four bytes, with four bits in one word for each entry. */
struct seed_filter {
    uint32_t *words;
    uint32_t shift; /* 32 - log2(the number of words) */
    uint32_t mask;  /* keeps the bytes that count */
    uint32_t stride;
};

/* Odd constants with well-mixed bits; the first is 2^32 over the golden ratio. */
#define SEED_WORD_HASH 0x9e3779b1u
#define SEED_BITS_HASH 0x85ebca6bu

#define SEED_BATCH 4096

/* Classes of a byte, or of each byte in a vector of that `type`. A separator is any printable
 * character but a letter or a digit, a tab or a line's end, or the x of 0x. */
#define IS_BETWEEN(c, low, high, type) ((type)((c) - (low)) <= (high) - (low))
#define IS_PADDING(c)                  (((c) == 0) | ((c) == 0xff))
#define IS_HEX_DIGIT(c, type)                                                                      \
    (IS_BETWEEN(c, '0', '9', type) | IS_BETWEEN((c) | 0x20, 'a', 'f', type))
#define IS_SEPARATOR(c, type)                                                                      \
    ((IS_BETWEEN(c, ' ', '~', type) & (IS_BETWEEN((c) | 0x20, 'a', 'z', type) == 0)) |             \
     IS_BETWEEN(c, '\t', '\r', type) | (((c) | 0x20) == 'x'))

/* A bit for each byte of a line. */
struct marks {
    unsigned __int128 padding; /* and of the next line */
    uint64_t numbers; /* starts an aligned eight of separators and hex digits, with some digit */
};

/* Pass 0 takes memory as it is. Passes 1 to 8 try every fourth position, and first XOR each byte
 * with the one a period further on. That period starts as the pass's number, and goes round 1 to 4
 * or 5 to 8. */
static inline size_t period_at(size_t pass, size_t position)
{
    return pass ? ((pass - 1) & 4) + (pass - 1 + position / 4) % 4 + 1 : 0;
}

struct filters {
    /* A line in [from, to) with only zeros before it, or `to` if there is nothing else. */
    size_t (*skip_zeros)(const uint8_t *data, size_t from, size_t to);
    /* The first line in [from, to) with enough relations to be part of a schedule, or `to`. */
    size_t (*next_schedule_line)(const uint8_t *data, size_t from, size_t to);
    /* A bit for each byte of the line whose relation holds. Those with a zero term do not count:
     * they hold all over ordinary memory. */
    uint64_t (*relations)(const uint8_t *line, int distance);
    /* Store the positions that pass the filter, and count them. `size` is SEED_BATCH at most, and
     * is rounded up to 1 KiB at most. Four zeros never pass. */
    size_t (*seeds)(const struct seed_filter *, const uint8_t *data, size_t size, size_t pass,
                    uint16_t *found);
    /* A bit for each of up to 64 lines in which widened bytes or numbers could start. */
    uint64_t (*worth_marking)(const uint8_t *data, size_t lines);
    struct marks (*mark)(const uint8_t *line);
    /* The first position in [from, to) that could start one of the anchors, or `to`. */
    size_t (*next_anchor)(const uint8_t *data, size_t from, size_t to, const struct anchors *);
};

extern const struct filters filters_avx512, filters_avx2, filters_sse2;

/* The table for "avx512", "avx2" or "sse2"; NULL if this CPU lacks it. */
const struct filters *filters_named(const char *name);

/* True only of a chunk of zeros, in which there is nothing to find. */
bool is_blank(const struct filters *, const uint8_t *data, size_t size);

/* The ways in which programs store an AES key schedule, and reading a key back out of each. */
#pragma once

#include "aes.h"
#include "filters.h"

#define MAX_BIT_ERRORS 10

/* A key size, an order of words and a stride. Its four layouts differ only within each word. */
struct shape {
    int key_words;
    int words;
    enum order order;
    int stride; /* from one round key to the next */
    int size;
    int distance;
    int offset[AES_MAX_WORDS]; /* of each word of the schedule, in bytes */
    /* The offsets at which the relation holds in every layout, and the words with an S-box */
    int linear[AES_MAX_WORDS], linear_count;
    int broken[AES_MAX_WORDS], broken_count;
};

/* Each order with no gaps, and the forward order in rows of two strides. */
#define MAX_STRIDE 40
extern struct shape shapes[(ORDERS + 2) * KEY_SIZES];

struct schedule {
    uint64_t position;
    uint8_t key[32];
    uint8_t key_size;
    uint8_t order;
    uint8_t swapped;    /* each word's bytes are reversed */
    uint8_t decryption; /* the middle round keys went through InvMixColumns (FIPS 197, 5.3.5) */
    uint8_t bit_errors;
    uint8_t in_rows;
    uint8_t headless; /* its first 16 bytes were overwritten, as free() does */
};

/* Whether `stored`, or all but its head, is within MAX_BIT_ERRORS of a schedule of this shape; if
 * so, fills in all of `found` but the position. Without `repair`, which is far slower, it needs one
 * key length of words with no error. */
bool layout_decode(const struct shape *, const uint8_t *stored, bool repair,
                   struct schedule *found);

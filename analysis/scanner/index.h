/* An index of the short pieces (seeds) of known patterns. */
#pragma once

#include "filters.h"

#define WEIGHT_UNIT 16.0 /* weights to a bit */

/* While a match grows, a bit error costs about what it will in the evidence, and growth stops after
 * a loss that four unrelated bytes give. */
#define ERROR_COST (6 * (int)WEIGHT_UNIT)
#define GIVE_UP    (64 * (int)WEIGHT_UNIT)

/* How far on each side of a seed a first glance goes. */
#define GLANCE 16

/* A match with less evidence may be missed, however long. It is half of what proves a leak. */
#define NOTICED_BITS 32

#define MAX_MASK 8

/* One pass tries a period at positions this far apart; two or four passes, closer. */
#define MASK_STRIDE 16

/* One form of one secret. */
struct pattern {
    const uint8_t *bytes;
    const uint8_t *weights; /* the evidence in each byte */
    /* The bits of the best exact match of its secret so far. Another thread may raise it. */
    const volatile float *floor;
    uint32_t size;
    bool wide;         /* hex, base64 or UTF-16, so thin that a seed is eight bytes */
    bool weak;         /* also index the seeds that carry no evidence */
    uint8_t sparse;    /* if not 0, only two seeds in this many are indexed */
    bool masked;       /* also sought under XOR masks */
    bool shifted;      /* read as a little-endian number, also sought at each bit shift */
    bool limbs;        /* and in limbs */
    uint8_t character; /* the bytes of one, if it is text that may be mistyped; or 0 */
    uint8_t slip;      /* the bytes that one mistake may change */
};

/* What it takes to dismiss a chance match of a pattern at a glance. */
struct outline {
    const uint8_t *bytes; /* a copy, with GLANCE readable bytes on each side */
    const uint32_t *sums; /* the weight of the bytes before each offset */
    /* Byte k is a count of bit errors. With that many in the first k + 1 bytes beyond a match, for
     * each k, growing gains nothing and is given up. */
    uint64_t hopeless;
    const volatile float *floor;
    uint32_t size;
    bool typed;
};

enum seed_kind {
    SEED_PLAIN,
    SEED_MASKED,
    SEED_LIMBS
};

struct seed {
    uint64_t value;
    uint32_t pattern : 24;
    uint32_t detail : 8; /* the period of a masked seed, or the layout of limbs */
    uint16_t offset;
    uint8_t kind;
    bool wide;
};

struct bucket {
    uint32_t first, end;
};

struct index {
    const struct pattern *patterns; /* borrowed */
    struct outline *outlines;       /* for each pattern */
    uint8_t *copies;                /* their bytes */
    uint32_t *sums;                 /* and the sums of their weights */
    uint32_t pattern_count;
    uint32_t seed_size; /* of patterns that are not wide */
    bool plain;         /* only the patterns as they are: no masks, limbs, slips or views */
    struct seed_filter filter, mask_filter;
    uint32_t passes; /* a bit for each that masks need; see period_at */
    /* A second Bloom filter, of whole seeds. The first sees four bytes, which for UTF-16 are common
     * in memory; this keeps those from the buckets, which may be too large for the cache. */
    uint64_t *present;
    uint32_t present_shift;
    uint32_t bucket_shift;
    struct bucket *buckets;
    struct seed *seeds;
    size_t seed_count, masked_count;
    /* Offers wait here, so that their cache misses overlap. */
    struct seed offered[64];
    size_t offered_count;
};

/* A search then finds every match of seed_size + stride - 1 bytes. seed_size is 1 to 4, and 4 if
 * any pattern is wide or the index is not plain; stride is 1 or 2. NULL if memory ran out. */
struct index *index_new(const struct pattern *, uint32_t count, uint32_t seed_size, uint32_t stride,
                        bool plain);
void index_free(struct index *);

/* Each family offers the seeds of a pattern twice: to be counted, and then to be stored. */
void index_offer(struct index *, struct seed);
void offer_masked_seeds(struct index *, uint32_t pattern);
void offer_limb_seeds(struct index *, uint32_t pattern);

static inline uint64_t index_hash(uint64_t value)
{
    return value * 0x9e3779b97f4a7c15ull;
}

/* Which bits of its word in `present` a hash has. */
static inline uint64_t present_bits(uint64_t hash)
{
    return 1ull << (hash >> 22 & 63) | 1ull << (hash >> 28 & 63) | 1ull << (hash >> 34 & 63);
}

static inline bool index_may_have(const struct index *index, uint64_t value)
{
    uint64_t hash = index_hash(value);
    return !(present_bits(hash) & ~index->present[hash >> index->present_shift]);
}

static inline struct bucket *index_bucket(const struct index *index, uint64_t value)
{
    return &index->buckets[index_hash(value) >> index->bucket_shift];
}

static inline uint32_t index_seed_size(const struct index *index, bool wide)
{
    return wide ? 8 : index->seed_size;
}

/* The first `size` bytes of eight that can be read. */
static inline uint64_t seed_at(const uint8_t *at, uint32_t size)
{
    return load64(at) & ~0ull >> 8 * (8 - size);
}

static inline uint32_t weight_of(const struct outline *outline, uint32_t offset, uint32_t size)
{
    return outline->sums[offset + size] - outline->sums[offset];
}

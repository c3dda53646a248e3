#include <stdlib.h>

#include "index.h"

/* From 8 KiB, which stays in the first-level cache, to 4 MiB. */
#define MIN_FILTER_LOG 11
#define MAX_FILTER_LOG 20

static int log2_above(size_t value, int least, int most)
{
    while (least < most && (size_t)1 << least < value)
        least++;
    return least;
}

/* Only a seed's first place counts, or a repetitive secret would take quadratic time. A pattern's
 * seeds are at the head of their buckets while it is being added. */
static bool is_repeat(const struct index *index, const struct bucket *bucket, struct seed seed)
{
    uint32_t stride = seed.kind == SEED_MASKED ? MASK_STRIDE : index->filter.stride;
    for (uint32_t i = bucket->first; i < bucket->end; i++) {
        const struct seed *other = &index->seeds[i];
        if (other->pattern != seed.pattern)
            break;
        if (other->value == seed.value && other->kind == seed.kind && other->wide == seed.wide &&
            other->detail == seed.detail && other->offset % stride == seed.offset % stride)
            return true;
    }
    return false;
}

static void filter_add(struct seed_filter *filter, uint32_t value)
{
    uint32_t bits = value * SEED_BITS_HASH, top = 1u << 31;
    filter->words[value * SEED_WORD_HASH >> filter->shift] |=
        top >> (bits >> 27) | top >> (bits >> 22 & 31) | top >> (bits >> 17 & 31) |
        top >> (bits >> 12 & 31);
}

static struct seed_filter *filter_of(struct index *index, struct seed seed)
{
    return seed.kind == SEED_MASKED ? &index->mask_filter : &index->filter;
}

static void count_offers(struct index *index)
{
    for (size_t i = 0; i < index->offered_count; i++) {
        index_bucket(index, index->offered[i].value)->end++;
        index->masked_count += index->offered[i].kind == SEED_MASKED;
    }
    index->seed_count += index->offered_count;
}

static void store_offers(struct index *index)
{
    for (size_t i = 0; i < index->offered_count; i++) {
        struct seed seed = index->offered[i];
        uint64_t hash = index_hash(seed.value);
        index->present[hash >> index->present_shift] |= present_bits(hash);
        filter_add(filter_of(index, seed), seed.value);
        __builtin_prefetch(&index->seeds[index_bucket(index, seed.value)->first - 1], 1);
    }
    for (size_t i = 0; i < index->offered_count; i++) {
        struct bucket *bucket = index_bucket(index, index->offered[i].value);
        if (!is_repeat(index, bucket, index->offered[i]))
            index->seeds[--bucket->first] = index->offered[i];
    }
}

static void take_offers(struct index *index)
{
    (index->seeds ? store_offers : count_offers)(index);
    index->offered_count = 0;
}

void index_offer(struct index *index, struct seed seed)
{
    __builtin_prefetch(index_bucket(index, seed.value), 1);
    index->offered[index->offered_count++] = seed;
    if (index->offered_count == COUNT(index->offered))
        take_offers(index);
}

/* Whether every match that could start with this seed and be worth noticing has eight bytes from it
 * on. Four bytes of a word are all over memory, but eight mostly reach into the next word. */
static bool is_thin(const struct outline *outline, uint32_t offset)
{
    uint32_t start = offset ? offset - 1 : 0;
    return outline->size >= 16 &&
           weight_of(outline, start, smaller(offset + 8, outline->size) - start) <
               NOTICED_BITS * WEIGHT_UNIT;
}

static void offer_plain_seeds(struct index *index, uint32_t number)
{
    const struct pattern *pattern = &index->patterns[number];
    const struct outline *outline = &index->outlines[number];
    for (uint32_t offset = 0; offset < pattern->size; offset++) {
        if (pattern->sparse && offset % pattern->sparse >= 2)
            continue;
        bool wide = pattern->wide || (!index->plain && is_thin(outline, offset));
        uint32_t size = index_seed_size(index, wide);
        if (offset + size <= pattern->size && (pattern->weak || weight_of(outline, offset, size)))
            index_offer(index, (struct seed){seed_at(outline->bytes + offset, size), number,
                                             .offset = offset, .wide = wide});
    }
}

static void offer_seeds(struct index *index)
{
    for (uint32_t number = 0; number < index->pattern_count; number++) {
        offer_plain_seeds(index, number);
        if (!index->plain) {
            offer_masked_seeds(index, number);
            offer_limb_seeds(index, number);
        }
    }
    take_offers(index);
}

static bool make_filter(struct seed_filter *filter, size_t seeds)
{
    int log = log2_above(seeds * 2 / 3, MIN_FILTER_LOG, MAX_FILTER_LOG);
    filter->shift = 32 - log;
    return (filter->words = calloc(1u << log, sizeof *filter->words));
}

static bool add_seeds(struct index *index)
{
    offer_seeds(index);
    for (size_t i = 0, end = 0; i < (size_t)1 << (64 - index->bucket_shift); i++)
        index->buckets[i].first = index->buckets[i].end = end += index->buckets[i].end;
    int present_log = log2_above(index->seed_count / 4, 10, 24);
    index->present_shift = 64 - present_log;
    index->present = calloc(1u << present_log, sizeof *index->present);
    index->seeds = malloc((index->seed_count + 1) * sizeof *index->seeds);
    if (!index->present || !index->seeds ||
        !make_filter(&index->filter, index->seed_count - index->masked_count) ||
        !make_filter(&index->mask_filter, index->masked_count))
        return false;
    offer_seeds(index);
    return true;
}

static void add_outlines(struct index *index)
{
    uint8_t *copy = index->copies + GLANCE;
    uint32_t *sums = index->sums;
    for (uint32_t number = 0; number < index->pattern_count; number++) {
        const struct pattern *pattern = &index->patterns[number];
        uint32_t top = 0;
        for (uint32_t i = 0; i < pattern->size; i++) {
            top = pattern->weights[i] > top ? pattern->weights[i] : top;
            sums[i + 1] = sums[i] + pattern->weights[i];
        }
        uint64_t hopeless = (uint64_t)((8 * top + GIVE_UP - 1) / ERROR_COST + 1) << 56;
        for (int k = 0; k < 7; k++)
            hopeless |= (uint64_t)((k + 1) * top / ERROR_COST + 1) << 8 * k;
        index->outlines[number] = (struct outline){
            copy,           sums,          hopeless,
            pattern->floor, pattern->size, pattern->character && !index->plain,
        };
        memcpy(copy, pattern->bytes, pattern->size);
        copy += pattern->size;
        sums += pattern->size;
    }
}

struct index *index_new(const struct pattern *patterns, uint32_t count, uint32_t seed_size,
                        uint32_t stride, bool plain)
{
    size_t bytes = 1;
    for (uint32_t i = 0; i < count; i++)
        bytes += patterns[i].size;
    int bucket_log = log2_above(bytes / 4, 8, 30);

    struct index *index = malloc(sizeof *index);
    if (!index)
        return NULL;
    *index = (struct index){
        .patterns = patterns,
        .outlines = calloc(count, sizeof(struct outline)),
        .copies = calloc(bytes + 2 * GLANCE, 1),
        .sums = calloc(bytes, sizeof(uint32_t)),
        .pattern_count = count,
        .seed_size = seed_size,
        .plain = plain,
        .filter = {.mask = ~0u >> 8 * (4 - seed_size), .stride = stride},
        .mask_filter = {.mask = ~0u},
        .bucket_shift = 64 - bucket_log,
        .buckets = calloc(1u << bucket_log, sizeof(struct bucket)),
    };
    if (index->outlines && index->copies && index->sums && index->buckets) {
        add_outlines(index);
        if (add_seeds(index))
            return index;
    }
    index_free(index);
    return NULL;
}

void index_free(struct index *index)
{
    free(index->outlines);
    free(index->copies);
    free(index->sums);
    free(index->filter.words);
    free(index->mask_filter.words);
    free(index->present);
    free(index->buckets);
    free(index->seeds);
    free(index);
}

/* Patterns under a repeating XOR mask.
 *
 * The XOR of two bytes that lie a period apart is the same with and without the mask, so such
 * differences are the seeds. Every period up to 8 divides 5, 6, 7 or 8, so four periods are enough,
 * unless a pattern is too short for them. */
#include "matches.h"

/* Whether the pattern is sure to have a seed at a position that is tried. */
static bool is_long_enough(const struct pattern *pattern, uint32_t period, uint32_t stride)
{
    return pattern->size >= period + (pattern->wide ? 8 : 4) + stride - 1;
}

/* A bit for each period that the pattern's seeds need. Adds the passes that try them. */
static uint32_t choose_periods(struct index *index, const struct pattern *pattern)
{
    static const uint8_t multiple[MAX_MASK + 1] = {0, 5, 6, 6, 8, 5, 6, 7, 8};
    uint32_t periods = 0;
    for (uint32_t mask = 1; mask <= MAX_MASK && mask + 8 <= pattern->size; mask++) {
        uint32_t period = is_long_enough(pattern, multiple[mask], 4) ? multiple[mask] : mask;
        uint32_t first = period > 4 ? 5 : 1;
        uint32_t turns = is_long_enough(pattern, period, MASK_STRIDE)       ? 0x1
                         : is_long_enough(pattern, period, MASK_STRIDE / 2) ? 0x5
                                                                            : 0xf;
        periods |= 1 << period;
        index->passes |= turns << first;
    }
    return periods;
}

void offer_masked_seeds(struct index *index, uint32_t number)
{
    const struct pattern *pattern = &index->patterns[number];
    const struct outline *outline = &index->outlines[number];
    uint32_t size = index_seed_size(index, pattern->wide);
    uint32_t periods = pattern->masked && !pattern->weak ? choose_periods(index, pattern) : 0;
    for (; periods; periods &= periods - 1) {
        uint32_t period = __builtin_ctz(periods);
        for (uint32_t offset = 0; offset + period + size <= pattern->size; offset++) {
            const uint8_t *at = outline->bytes + offset;
            uint64_t value = seed_at(at, size) ^ seed_at(at + period, size);
            if ((uint32_t)value && weight_of(outline, offset, period + size))
                index_offer(index, (struct seed){value, number, period, offset, SEED_MASKED,
                                                 pattern->wide});
        }
    }
}

/* The stretch around a seed over which the mask that its first bytes imply holds. */
static struct match under_mask(const struct search *search, const struct seed *seed,
                               size_t position, uint32_t period)
{
    const struct outline *outline = &search->index->outlines[seed->pattern];
    const uint8_t *weights = search->index->patterns[seed->pattern].weights;
    const uint8_t *data = search->data + position - seed->offset, *bytes = outline->bytes;
    uint32_t least = seed->offset - smaller(seed->offset, position);
    uint32_t most = smaller(outline->size, seed->offset + search->size - position);
    uint32_t start = seed->offset, end = start + period;
#define MASK_AT(i) (data[i] ^ bytes[i])
    while (end < most && MASK_AT(end) == MASK_AT(end - period))
        end++;
    while (start > least && MASK_AT(start - 1) == MASK_AT(start - 1 + period))
        start--;
    uint8_t any = 0;
    for (uint32_t i = start; i < start + period; i++)
        any |= MASK_AT(i);

    /* Each byte of the mask can make any one byte fit, so the best of those proves nothing. */
    uint32_t paid = 0;
    for (uint32_t first = start; first < start + period; first++) {
        uint8_t top = 0;
        for (uint32_t i = first; i < end; i += period)
            top = weights[i] > top ? weights[i] : top;
        paid += top;
    }
    return (struct match){
        .position = position - (seed->offset - start),
        .pattern = seed->pattern,
        .offset = start,
        .size = end - start,
        .span = end - start,
        .bits = any ? (weight_of(outline, start, end - start) - paid) / WEIGHT_UNIT : 0,
        .mask = period,
    };
}

void follow_mask(const struct search *search, const struct seed *seed, size_t position)
{
    const uint8_t *bytes = search->index->outlines[seed->pattern].bytes + seed->offset;
    if (position + seed->detail + 4 > search->size ||
        !memcmp(search->data + position, bytes, seed->detail))
        return;
    struct match best = {0};
    for (uint32_t period = 1; period <= seed->detail; period++) {
        if (seed->detail % period)
            continue;
        struct match match = under_mask(search, seed, position, period);
        if (match.bits > best.bits)
            best = match;
    }
    if (best.bits >= search->leak_bits)
        report(search, best, ALTERED);
}

/* Patterns as numbers: cut into limbs of some bits, each in the low end of a little-endian word.
 * A bit shift is the case of 8-bit limbs that start within a byte.
 *
 * There are too many layouts to keep the bytes of each. The index has a few seeds for each, and the
 * limbs around a seed are worked out when it is seen. */
#include "matches.h"

struct layout {
    uint32_t word;  /* bytes */
    uint32_t limb;  /* bits */
    uint32_t shift; /* bits below the number in its first limb */
    bool descending;
};

static const struct {
    uint8_t word, count, first_limb;
} families[] = {{1, 7, 8}, {2, 7, 9}, {4, 23, 9}, {8, 48, 16}};

#define SHIFTS  (2 * 7)
#define LAYOUTS (2 * (7 + 7 + 23 + 48))

static struct layout layout_numbered(uint32_t number)
{
    uint32_t family = 0, n = number / 2;
    while (n >= families[family].count)
        n -= families[family++].count;
    uint32_t word = families[family].word, limb = families[family].first_limb;
    return (struct layout){word, family ? limb + n : limb, family ? 0 : n + 1, number % 2};
}

/* One pattern in one layout. Its words are counted in the order of memory. */
struct number {
    struct layout layout;
    const struct outline *outline;
    uint32_t words;
};

static struct number number_of(const struct index *index, uint32_t pattern, uint32_t layout_number)
{
    struct layout layout = layout_numbered(layout_number);
    const struct outline *outline = &index->outlines[pattern];
    return (struct number){layout, outline,
                           (8 * outline->size + layout.shift + layout.limb - 1) / layout.limb};
}

/* The bits from `low` to `high` of a number, which are the bits `known` of a word. */
struct limb {
    uint32_t low, high;
    uint64_t value, known;
};

static inline struct limb limb_in(const struct number *number, uint32_t word)
{
    const struct layout *layout = &number->layout;
    uint32_t place = layout->descending ? number->words - 1 - word : word;
    uint32_t below = place ? 0 : layout->shift, low = place * layout->limb + below - layout->shift;
    uint32_t high = smaller(low + layout->limb - below, 8 * number->outline->size);
    const uint8_t *at = number->outline->bytes + low / 8;
    uint64_t value = load64(at) >> low % 8 | (uint64_t)at[8] << 1 << (63 - low % 8);
    uint64_t known = ((1ull << (high - low)) - 1) << below;
    return (struct limb){low, high, value << below & known, known};
}

/* Eight bytes from the start of a word on, or from its last byte. */
static uint64_t stored_at(const struct number *number, uint32_t word, uint32_t skip)
{
    uint32_t size = number->layout.word;
    uint64_t value = limb_in(number, word).value >> 8 * skip;
    for (uint32_t at = size - skip; at < 8 && ++word < number->words; at += size)
        value |= limb_in(number, word).value << 8 * at;
    return value;
}

static void offer_layout(struct index *index, uint32_t pattern, uint32_t layout_number)
{
    struct number number = number_of(index, pattern, layout_number);
    struct layout layout = number.layout;
    /* A limb at either end may be partly someone else's. */
    uint32_t cut_top = (8 * number.outline->size + layout.shift) % layout.limb != 0;
    uint32_t cut_bottom = layout.shift != 0;
    uint32_t first = layout.descending ? cut_top : cut_bottom;
    uint32_t end = number.words - (layout.descending ? cut_bottom : cut_top);
    /* Libraries fill most of each word, so those layouts get the most seeds. */
    uint32_t step = (4 * layout.limb >= 3 * 8 * layout.word ? 64 : 256) / layout.limb;
    bool wide = layout.word > 1;
    uint32_t size = wide ? 8 : 4, odd = wide ? layout.word - 1 : 1;

    for (uint32_t word = first; word * layout.word + odd + size <= end * layout.word;) {
        uint64_t keep = ~0ull >> 8 * (8 - size), even_seed = stored_at(&number, word, 0) & keep;
        uint64_t odd_seed = stored_at(&number, word + !wide, wide ? odd : 0) & keep;
        if (!(uint32_t)even_seed || !(uint32_t)odd_seed ||
            !weight_of(number.outline, limb_in(&number, word).low / 8, 1)) {
            word++;
            continue;
        }
        struct seed seed = {even_seed,          pattern,    layout_number,
                            word * layout.word, SEED_LIMBS, wide};
        index_offer(index, seed);
        seed.value = odd_seed;
        seed.offset += odd;
        index_offer(index, seed);
        word += step;
    }
}

void offer_limb_seeds(struct index *index, uint32_t number)
{
    const struct pattern *pattern = &index->patterns[number];
    uint32_t layouts = pattern->limbs ? LAYOUTS : pattern->shifted ? SHIFTS : 0;
    for (uint32_t layout = 0; layout < layouts && !pattern->weak; layout++)
        offer_layout(index, number, layout);
}

static bool holds(const struct search *search, const struct number *number, ptrdiff_t base,
                  uint32_t word)
{
    ptrdiff_t at = base + (ptrdiff_t)word * number->layout.word;
    if (word >= number->words || at < 0 || at + number->layout.word > (ptrdiff_t)search->size)
        return false;
    struct limb limb = limb_in(number, word);
    return (load64(search->data + at) & limb.known) == limb.value;
}

/* The weight of the bits below `bit`. */
static double weight_below(const struct outline *outline, uint32_t bit)
{
    uint32_t byte = bit / 8;
    return weight_of(outline, 0, byte) +
           (bit % 8 ? weight_of(outline, byte, 1) * (bit % 8) / 8. : 0);
}

void follow_limbs(const struct search *search, const struct seed *seed, size_t position)
{
    struct number number = number_of(search->index, seed->pattern, seed->detail);
    struct layout layout = number.layout;
    ptrdiff_t base = (ptrdiff_t)position - seed->offset;
    uint32_t first = (seed->offset + layout.word - 1) / layout.word, end = first;
    while (holds(search, &number, base, end))
        end++;
    while (first && holds(search, &number, base, first - 1))
        first--;
    if (first == end)
        return;
    uint32_t low = limb_in(&number, layout.descending ? end - 1 : first).low;
    uint32_t high = limb_in(&number, layout.descending ? first : end - 1).high;
    double weight = weight_below(number.outline, high) - weight_below(number.outline, low);
    if (weight < search->leak_bits * WEIGHT_UNIT)
        return;
    struct match match = {
        .position = base + first * layout.word,
        .pattern = seed->pattern,
        .offset = (low + 7) / 8,
        .size = high / 8 - (low + 7) / 8,
        .span = (end - first) * layout.word,
        .bits = weight / WEIGHT_UNIT,
        .shift = layout.shift,
        .limb = layout.shift ? 0 : layout.limb,
    };
    report(search, match, ALTERED);
}

/* Find known patterns: grow each seed that the index knows, exactly and then through bit errors. */
#include <math.h>
#include <stdlib.h>

#include "matches.h"

#define PAGE 4096

#define EACH_BYTE 0x0101010101010101ull

static double weigh(const struct outline *outline, const struct match *match)
{
    uint32_t weight = weight_of(outline, match->offset, match->size);
    /* Allowing e errors in n bits lets in the sum of C(n, 0) to C(n, e) strings: with e well
     * below n / 2, under twice the last term. */
    double allowed = match->bit_errors ? 1 : 0;
    for (uint32_t e = 0; e < match->bit_errors; e++)
        allowed += log2((8.0 * match->size - e) / (e + 1));
    return weight / WEIGHT_UNIT - allowed;
}

/* Widen `match` in one direction, to where that pays best. */
static void widen(const struct search *search, struct match *match, bool forward, bool exact)
{
    const struct pattern *pattern = &search->index->patterns[match->pattern];
    const uint8_t *data = search->data + match->position - match->offset;
    size_t room = forward ? smaller(pattern->size - match->offset, search->size - match->position) -
                                match->size
                          : smaller(match->offset, match->position);
    uint32_t gained = 0, errors = 0, errors_kept = 0;
    int score = 0, best = 0;
    for (uint32_t step = 1; step <= room && score > best - GIVE_UP; step++) {
        uint32_t at = forward ? match->offset + match->size + step - 1 : match->offset - step;
        int wrong =
            data[at] == pattern->bytes[at] ? 0 : __builtin_popcount(data[at] ^ pattern->bytes[at]);
        if (wrong && exact)
            break;
        errors += wrong;
        score += pattern->weights[at] - wrong * ERROR_COST;
        if (score >= best) {
            best = score;
            gained = step;
            errors_kept = errors;
        }
    }
    match->size += gained;
    match->bit_errors += errors_kept;
    if (!forward) {
        match->offset -= gained;
        match->position -= gained;
    }
}

static struct match grow(const struct search *search, struct match match, bool exact)
{
    widen(search, &match, true, exact);
    widen(search, &match, false, exact);
    match.span = match.size;
    match.bits = weigh(&search->index->outlines[match.pattern], &match);
    return match;
}

void report(const struct search *search, struct match match, enum kind kind)
{
    struct progress *progress = &search->progress[match.pattern];
    if (kind == ALTERED) {
        progress->altered_start = match.position;
        progress->altered_end = match.position + match.span;
    }
    if (progress->reports[kind] == MAX_REPORTS)
        return;
    progress->reports[kind]++;
    match.kind = kind;
    if (search->origins) {
        struct origin first = search->origins[match.position];
        struct origin last = search->origins[match.position + match.span - 1];
        match.position = first.position;
        match.span = last.position > first.position ? last.position - first.position + 1 : 1;
        match.notation = first.notation;
        match.widened = first.unit > 1 ? first.unit : 0;
    }
    list_add(search->found, &match, sizeof match);
}

/* The match may have run a few bytes over the edge by chance. */
static bool is_cut_by_page(const struct search *search, const struct match *match, uint32_t whole)
{
    const uint64_t slack = 3, start = search->address + match->position;
    return (match->offset > 0 && (start + slack) % PAGE <= slack) ||
           (match->offset + match->size < whole && (start + match->size) % PAGE <= slack);
}

/* Of the two sides of a slip, one has half of the evidence. */
static inline bool may_have_slip(const struct search *search, const struct outline *outline,
                                 double bits)
{
    return outline->typed & (2 * bits >= search->leak_bits);
}

static void follow_seed(const struct search *search, const struct seed *seed, size_t position)
{
    const struct pattern *pattern = &search->index->patterns[seed->pattern];
    struct progress *progress = &search->progress[seed->pattern];
    if (progress->longest_size == pattern->size && progress->reports[COPY] == MAX_REPORTS)
        return;
    const struct outline *outline = &search->index->outlines[seed->pattern];
    uint32_t size = index_seed_size(search->index, seed->wide);
    int64_t diagonal = (int64_t)position - seed->offset;
    bool same = diagonal == progress->diagonal;
    if (position + size > search->size || (same && position + size <= progress->exact_end))
        return;

    struct match exact = {position, seed->pattern, seed->offset, .size = size};
    exact = grow(search, exact, true);
    progress->diagonal = diagonal;
    progress->exact_end = exact.position + exact.size;
    uint32_t weight = weight_of(outline, exact.offset, exact.size);
    if (weight > progress->longest_weight ||
        (weight == progress->longest_weight && exact.size > progress->longest_size)) {
        progress->longest_position = exact.position;
        progress->longest_offset = exact.offset;
        progress->longest_size = exact.size;
        progress->longest_weight = weight;
    }
    if (!search->origins && is_cut_by_page(search, &exact, pattern->size))
        report(search, exact, PAGE_EDGE);
    if (may_have_slip(search, outline, exact.bits))
        follow_slip(search, &exact);
    if (same && position < progress->loose_end)
        return;

    struct match loose = grow(search, exact, false);
    const struct match *best = loose.bits > exact.bits ? &loose : &exact;
    progress->loose_end = best->position + best->size;
    if (best->bits >= search->leak_bits || exact.size == pattern->size)
        report(search, *best, COPY);
}

/* The differences in the eight bytes from `at` on, or before it, with the nearest byte lowest.
 * Those beyond the pattern's `room` differ in every bit. */
static inline uint64_t differences(const uint8_t *data, const uint8_t *pattern, ptrdiff_t at,
                                   size_t room, bool forward)
{
    uint64_t wrong = forward ? load64(data + at) ^ load64(pattern + at)
                             : __builtin_bswap64(load64(data + at - 8) ^ load64(pattern + at - 8));
    size_t half_shift = 4 * smaller(room, 8);
    return wrong | ~0ull << half_shift << half_shift;
}

static inline bool is_hopeless(uint64_t wrong, const struct outline *outline)
{
    wrong -= wrong >> 1 & 0x55 * EACH_BYTE;
    wrong = (wrong & 0x33 * EACH_BYTE) + (wrong >> 2 & 0x33 * EACH_BYTE);
    uint64_t so_far = ((wrong + (wrong >> 4)) & 0x0f * EACH_BYTE) * EACH_BYTE;
    const uint64_t tops = 0x80 * EACH_BYTE;
    return (((so_far | tops) - outline->hopeless) & tops) == tops;
}

/* True only if follow_seed would report nothing. Text is full of the words of a passphrase, and
 * this dismisses them with no loop. */
static inline bool is_chance(const struct search *search, const struct seed *seed, size_t position,
                             size_t size)
{
    if (position < GLANCE || position + size + GLANCE > search->size ||
        (search->address + position + size + GLANCE) % PAGE < size + 2 * GLANCE)
        return false;
    const struct outline *outline = &search->index->outlines[seed->pattern];
    const uint8_t *data = search->data + position, *bytes = outline->bytes + seed->offset;
    size_t room_before = seed->offset, room_after = outline->size - seed->offset - size;
    uint64_t before = differences(data, bytes, 0, room_before, false);
    uint64_t after = differences(data, bytes, size, room_after, true);
    if (!before || !after)
        return false;
    ptrdiff_t back = __builtin_ctzll(before) / 8, on = __builtin_ctzll(after) / 8;
    before = differences(data, bytes, -back, room_before - back, false);
    after = differences(data, bytes, size + on, room_after - on, true);

    const struct progress *progress = &search->progress[seed->pattern];
    uint32_t exact = back + size + on;
    if (!is_hopeless(before, outline) | !is_hopeless(after, outline) | (exact >= outline->size))
        return false;
    uint32_t weight = weight_of(outline, seed->offset - back, exact);
    double bits = weight / WEIGHT_UNIT;
    bool outdone = search->origins || bits < *outline->floor ||
                   (weight <= progress->longest_weight && exact <= progress->longest_size);
    return outdone & (bits < search->leak_bits) & !may_have_slip(search, outline, bits);
}

/* Whether an altered match at this place would be news. */
static bool is_wanted(const struct search *search, const struct seed *seed, size_t position)
{
    const struct progress *progress = &search->progress[seed->pattern];
    return progress->reports[ALTERED] < MAX_REPORTS &&
           (position < progress->altered_start || position >= progress->altered_end);
}

static void look_up(const struct search *search, uint64_t value, bool wide, size_t period,
                    size_t position)
{
    const struct index *index = search->index;
    if (!index_may_have(index, value))
        return;
    const struct bucket bucket = *index_bucket(index, value);
    for (const struct seed *seed = index->seeds + bucket.first; seed < index->seeds + bucket.end;
         seed++) {
        if (seed->value != value || seed->wide != wide ||
            period != (seed->kind == SEED_MASKED ? seed->detail : 0))
            continue;
        if (seed->kind == SEED_PLAIN) {
            if (!is_chance(search, seed, position, index_seed_size(index, wide)))
                follow_seed(search, seed, position);
        } else if (is_wanted(search, seed, position)) {
            (period ? follow_mask : follow_limbs)(search, seed, position);
        }
    }
}

/* Short seeds are sought only once longer ones have failed, so one place for each is enough. */
static bool is_first_sighting(uint64_t *seen, uint32_t value)
{
    bool first = !(seen[value / 64] >> value % 64 & 1);
    seen[value / 64] |= 1ull << value % 64;
    return first;
}

static inline uint64_t difference(const uint8_t *at, size_t period)
{
    return load64(at) ^ (period ? load64(at + period) : 0);
}

/* Follow the seeds that one pass finds in one batch. */
static void search_batch(const struct search *search, const struct filters *filters, size_t batch,
                         size_t pass, uint64_t *seen)
{
    const struct index *index = search->index;
    const struct seed_filter *filter = pass ? &index->mask_filter : &index->filter;
    const uint8_t *data = search->data + batch;
    uint16_t passed[SEED_BATCH + 1];
    size_t count =
        filters->seeds(filter, data, smaller(SEED_BATCH, search->size - batch), pass, passed);
    /* With no branch in this loop, its cache misses overlap. */
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = passed[kept] = passed[i];
        uint64_t value = difference(data + at, period_at(pass, at));
        kept += (index_may_have(index, value & filter->mask) | index_may_have(index, value)) &
                (batch + at + index->seed_size <= search->size);
    }
    for (size_t i = 0; i < kept; i++) {
        size_t at = passed[i], period = period_at(pass, at);
        uint64_t value = difference(data + at, period);
        if (!seen)
            look_up(search, value, true, period, batch + at);
        if (!seen || is_first_sighting(seen, value & filter->mask))
            look_up(search, value & filter->mask, false, period, batch + at);
    }
}

static void report_longest(const struct search *search)
{
    for (uint32_t i = 0; i < search->index->pattern_count; i++) {
        const struct progress *best = &search->progress[i];
        float bits = best->longest_weight / WEIGHT_UNIT;
        if (best->longest_size && bits >= *search->index->outlines[i].floor)
            report(search,
                   (struct match){best->longest_position, i, best->longest_offset,
                                  best->longest_size, .span = best->longest_size, .bits = bits},
                   LONGEST);
    }
}

static void search_all(struct search search, const struct filters *filters)
{
    const struct index *index = search.index;
    bool short_seeds = index->seed_size < 4;
    uint64_t *seen = short_seeds ? calloc(index->filter.mask / 64 + 1, sizeof *seen) : NULL;
    search.progress = calloc(index->pattern_count, sizeof *search.progress);
    if (!search.progress || (short_seeds && !seen)) {
        search.found->failed = true;
    } else {
        for (size_t batch = 0; batch < search.size; batch += SEED_BATCH) {
            size_t reach = smaller(batch + SEED_BATCH + GLANCE, search.size);
            if (filters->skip_zeros(search.data, batch, reach) == reach)
                continue;
            for (uint32_t passes = index->passes | 1; passes; passes &= passes - 1)
                search_batch(&search, filters, batch, __builtin_ctz(passes), seen);
        }
        if (!search.origins)
            report_longest(&search);
    }
    free(search.progress);
    free(seen);
}

/* Add each `struct match` in a chunk, which lies at `address`, to `found`. */
void find_matches(const struct filters *filters, const uint8_t *data, size_t size,
                  const struct index *index, uint64_t address, size_t leak_bits, struct list *found)
{
    struct search search = {index, data, size, NULL, address, leak_bits, NULL, found};
    search_all(search, filters);
    if (index->plain)
        return;
    struct view view = {0};
    decode_view(filters, data, size, &view);
    found->failed |= view.failed;
    if (view.size && !view.failed) {
        search.data = view.bytes + CHUNK_PADDING;
        search.size = view.size;
        search.origins = view.origins;
        search_all(search, filters);
    }
    free(view.bytes);
    free(view.origins);
}

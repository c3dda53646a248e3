/* Find AES key schedules: from a line that passes the vector filter, narrow down to a shape, then
 * to a start, and only then compute with the S-box. */
#include "layout.h"

#define MAX_SCHEDULE (MAX_STRIDE * AES_MAX_WORDS / 4)

/* All that the verdict on a line depends on lies this far on each side of it. */
#define REACH  (11 * LINE)
#define WINDOW (2 * REACH + LINE)

/* A word is a term of three relations at most. */
#define MAX_BROKEN_BITS (3 * MAX_BIT_ERRORS)
/* Of the 48 relations that are always left, some fail as trivial: many, for the all-zero key. */
#define RELATIONS_NEARBY 36

struct search {
    const struct filters *filters;
    const uint8_t *data;
    size_t size;
    size_t owned;
    size_t untried[COUNT(shapes)]; /* the first start not yet looked at */
    size_t last_found;             /* the line that gave the last key */
    struct list *found;
};

static inline bool has_schedule_shape(const struct shape *shape, const uint8_t *stored)
{
    int bits = 0;
    for (int i = 0; i < shape->linear_count; i++) {
        const uint8_t *at = stored + shape->linear[i];
        bits += __builtin_popcount(load32(at) ^ load32(at + 4) ^ load32(at + shape->distance));
        if (bits > MAX_BROKEN_BITS)
            return false;
    }
    /* Tables and zeros are linear throughout. A schedule is not, where the S-box comes in. */
    int nonlinear = 0;
    for (int n = 0; n < shape->broken_count; n++) {
        const int *offset = &shape->offset[shape->broken[n]];
        nonlinear += __builtin_popcount(load32(stored + offset[0]) ^ load32(stored + offset[-1]) ^
                                        load32(stored + offset[-shape->key_words])) > 4;
    }
    return nonlinear >= shape->broken_count - 2;
}

static inline bool is_near(const struct search *search, const struct shape *shape, size_t line)
{
    const uint8_t *at = search->data + line;
    int count = __builtin_popcountll(search->filters->relations(at, shape->distance));
    if (count < RELATIONS_IN_A_LINE)
        return false;
    for (int away = LINE; away <= 3 * LINE; away += LINE)
        count += __builtin_popcountll(search->filters->relations(at - away, shape->distance)) +
                 __builtin_popcountll(search->filters->relations(at + away, shape->distance));
    return count >= RELATIONS_NEARBY;
}

/* Small numbers satisfy many relations by chance. But a schedule that meets the line has at least
 * 176 bytes within this sample, and they take about 38 of the 64 values that it tells apart. */
static inline bool has_variety(const uint8_t *line)
{
    uint64_t values = 0;
    for (int at = -3 * LINE; at < 4 * LINE; at += 3)
        values |= 1ull << (line[at] >> 2);
    return __builtin_popcountll(values) >= 16;
}

COUNTS_BITS static void examine_line(struct search *search, size_t line)
{
    if (!has_variety(search->data + line))
        return;
    for (size_t i = 0; i < COUNT(shapes); i++) {
        const struct shape *shape = &shapes[i];
        size_t size = shape->size;
        if (size > search->size || !is_near(search, shape, line))
            continue;
        size_t start = line < size ? 0 : line - size;
        size_t end = smaller(smaller(line + LINE, search->owned), search->size - size + 1);
        for (start = start > search->untried[i] ? start : search->untried[i]; start < end;
             start++) {
            const uint8_t *stored = search->data + start;
            struct schedule schedule;
            if (has_schedule_shape(shape, stored) &&
                (layout_decode(shape, stored, false, &schedule) ||
                 layout_decode(shape, stored, true, &schedule))) {
                schedule.position = start;
                list_add(search->found, &schedule, sizeof schedule);
                search->last_found = line;
            }
        }
        search->untried[i] = start;
    }
}

/* How far to jump from `line` because the data repeats that at `earlier`, where no key was. */
static size_t repeated(const struct search *search, size_t earlier, size_t line)
{
    if (earlier < search->last_found + WINDOW)
        return 0;
    const uint8_t *window = search->data - REACH;
    size_t same = common_prefix(window + earlier, window + line, search->size - (line - REACH));
    return same < WINDOW ? 0 : (same - WINDOW) / LINE * LINE;
}

/* Add a `struct schedule` to `found` for each that starts in the first `owned` bytes. */
void find_schedules(const struct filters *filters, const uint8_t *data, size_t size, size_t owned,
                    struct list *found)
{
    struct search search = {filters, data, size, owned, .found = found};
    size_t end = smaller(size, owned + MAX_SCHEDULE);
    size_t anchor = 0, examined = 0, patience = 1;
    for (size_t line = 0; (line = filters->next_schedule_line(data, line, end)) < end;
         line += LINE) {
        /* A short pattern can pass the filter on every line: find its period as Brent does. */
        line += repeated(&search, anchor, line);
        examine_line(&search, line);
        if (++examined == patience) {
            anchor = line;
            examined = 0;
            patience = smaller(2 * patience, 512);
        }
    }
}

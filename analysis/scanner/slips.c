/* Text with one slip of the finger: a character wrong, missing or added, or two exchanged. */
#include <math.h>

#include "matches.h"

/* `exact`, with what agrees again beyond a gap in the pattern and one in memory. */
static struct match across(const struct search *search, struct match match, bool forward,
                           uint32_t pattern_gap, uint32_t data_gap)
{
    const struct outline *outline = &search->index->outlines[match.pattern];
    size_t in_pattern = forward ? outline->size - match.offset - match.size : match.offset;
    size_t in_data = forward ? search->size - match.position - match.size : match.position;
    if (in_pattern <= pattern_gap || in_data <= data_gap)
        return match;
    uint32_t room = smaller(in_pattern - pattern_gap, in_data - data_gap), same = 0, offset;
    if (forward) {
        offset = match.offset + match.size + pattern_gap;
        same = common_prefix(outline->bytes + offset,
                             search->data + match.position + match.size + data_gap, room);
    } else {
        offset = match.offset - pattern_gap;
        match.position -= data_gap;
        while (same < room && outline->bytes[offset - 1] == search->data[match.position - 1])
            same++, offset--, match.position--;
        match.offset = offset;
    }
    match.span = match.size + data_gap + same;
    match.size += pattern_gap + same;
    match.bits += weight_of(outline, offset, same) / WEIGHT_UNIT;
    return match;
}

void follow_slip(const struct search *search, const struct match *exact)
{
    const struct pattern *pattern = &search->index->patterns[exact->pattern];
    struct match best = *exact;
    uint32_t ways = 0;
    for (uint32_t lost = 0; lost <= pattern->slip; lost += pattern->character)
        for (uint32_t typed = lost ? 0 : pattern->character; typed <= pattern->slip;
             typed += pattern->character, ways++)
            for (int forward = 0; forward < 2; forward++) {
                struct match match = across(search, *exact, forward, lost, typed);
                if (match.bits > best.bits)
                    best = match;
            }
    /* The slip could have been any of these, at any character. */
    best.bits -= log2((double)ways * best.size / pattern->character);
    best.mistyped = true;
    if (best.bits >= search->leak_bits && best.bits > exact->bits)
        report(search, best, ALTERED);
}

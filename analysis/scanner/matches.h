/* What the parts of the search for known patterns share. */
#pragma once

#include "index.h"

/* Of each kind, for one pattern in one chunk. */
#define MAX_REPORTS 32

enum kind {
    LONGEST,   /* the best exact match in the chunk, unless it is below the floor */
    COPY,      /* proves a leak */
    PAGE_EDGE, /* exact, and cut short by the edge of a page */
    ALTERED,   /* proves a leak, though it is masked, mistyped, shifted or in limbs */
    KINDS
};

/* How memory was read to get the bytes that matched. */
enum notation {
    AS_BYTES,
    AS_HEX,
    AS_LIST
};

struct match {
    uint32_t position;
    uint32_t pattern;
    uint32_t offset; /* in the pattern */
    uint32_t size;   /* of that part of the pattern */
    uint32_t span;   /* of the memory that holds it */
    uint32_t bit_errors;
    float bits;
    uint8_t kind;
    uint8_t mask; /* its period */
    uint8_t shift;
    uint8_t limb; /* its bits */
    bool mistyped;
    uint8_t notation;
    uint8_t widened; /* the bytes that each took up, if over 1 */
};

struct progress {
    int64_t diagonal;   /* position - offset of the last match */
    uint32_t exact_end; /* seeds on that diagonal before here were part of it */
    uint32_t loose_end; /* the same, through its errors */
    uint32_t altered_start, altered_end;
    uint32_t longest_position, longest_offset, longest_size, longest_weight;
    uint8_t reports[KINDS];
};

/* Where a byte of a view came from. */
struct origin {
    uint32_t position : 26;
    uint32_t notation : 2;
    uint32_t unit : 4;
};

/* All that a chunk holds in widened bytes, hex or lists of numbers, decoded. `bytes` starts with
 * CHUNK_PADDING that is no part of it, and has as much after it. */
struct view {
    uint8_t *bytes;
    struct origin *origins;
    size_t size, capacity;
    bool failed;
};

struct search {
    const struct index *index;
    const uint8_t *data;
    size_t size;
    const struct origin *origins; /* if the data is a view */
    uint64_t address;
    double leak_bits;
    struct progress *progress; /* for each pattern */
    struct list *found;
};

void report(const struct search *, struct match, enum kind);

/* Each reports the match that it finds, if that proves a leak. */
void follow_mask(const struct search *, const struct seed *, size_t position);
void follow_limbs(const struct search *, const struct seed *, size_t position);
void follow_slip(const struct search *, const struct match *exact);

/* `view` starts zeroed; the caller frees its arrays. */
void decode_view(const struct filters *, const uint8_t *data, size_t size, struct view *view);

/* What the searches share. Each is a plain function over one chunk of an image, safe to call from
 * many threads, and bound in Python with ctypes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A chunk has this many readable bytes on each side. What they hold changes no result. */
#define CHUNK_PADDING 2048

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Results, all of one type. Starts zeroed; `failed` is set if memory ran out. */
struct list {
    void *items;
    size_t count;
    size_t capacity;
    bool failed;
};

void list_add(struct list *list, const void *item, size_t item_size);
void list_free(struct list *list);

static inline uint32_t load32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint64_t load64(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* How many of the first `limit` bytes agree. */
static inline size_t common_prefix(const uint8_t *a, const uint8_t *b, size_t limit)
{
    size_t same = 0;
    while (same + 8 <= limit && load64(a + same) == load64(b + same))
        same += 8;
    while (same < limit && a[same] == b[same])
        same++;
    return same;
}

/* For scalar code that counts bits: the baseline instruction set lacks POPCNT. */
#define COUNTS_BITS __attribute__((target_clones("popcnt", "default")))

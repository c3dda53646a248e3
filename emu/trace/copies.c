#include "copies.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define WINDOW      sizeof(uint64_t)
#define FILTER_BITS 18
#define PAGE_BITS   12

/* A place in a pattern. */
struct window {
    uint64_t bytes;
    const struct pattern *pattern;
    uint32_t index, offset;
};

/* RAM from `start` to `end` has matched `pattern`, whose first byte would lie at `origin`. */
struct copy {
    const struct pattern *pattern;
    ptrdiff_t origin, start, end;
    uint32_t id;
};

static struct shared *shared;
static const uint8_t *ram;
static ptrdiff_t ram_size;

/* Nearly every store is dismissed by these two, without the lock. */
static uint8_t filter[(1 << FILTER_BITS) / 8];
static uint32_t *copies_on_page;

static GMutex lock;
static GHashTable *windows;
static GArray *copies;
static uint32_t next_id;

static uint64_t load(const uint8_t *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof(value));
    return value;
}

static size_t filter_bit(uint64_t bytes)
{
    return hash(bytes, FILTER_BITS);
}

void copies_start(struct shared *memory, const uint8_t *guest_ram, size_t size,
                  const uint8_t *patterns, size_t patterns_size)
{
    shared = memory;
    ram = guest_ram;
    ram_size = size;
    copies_on_page = g_new0(uint32_t, size >> PAGE_BITS);
    copies = g_array_new(false, false, sizeof(struct copy));
    windows = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (size_t at = 0, index = 0; at < patterns_size; index++) {
        const struct pattern *pattern = (const void *)(patterns + at);
        for (uint32_t offset = 0; offset + WINDOW <= pattern->size; offset++) {
            struct window window = {load(pattern->bytes + offset), pattern, index, offset};
            size_t bit = filter_bit(window.bytes);
            filter[bit / 8] |= 1 << bit % 8;
            if (!g_hash_table_contains(windows, &window))
                g_hash_table_add(windows, g_memdup2(&window, sizeof(window)));
        }
        at += sizeof(*pattern) + pattern->size;
    }
}

static void report(struct event event)
{
    event.nanoseconds = g_get_monotonic_time() * 1000;
    if (shared->event_count < MAX_EVENTS)
        shared->events[shared->event_count] = event;
    shared->event_count++;
}

static void count_pages(const struct copy *copy, int change)
{
    for (ptrdiff_t page = copy->start >> PAGE_BITS; page <= (copy->end - 1) >> PAGE_BITS; page++)
        copies_on_page[page] += change;
}

static bool matches(const struct copy *copy, ptrdiff_t at)
{
    ptrdiff_t offset = at - copy->origin;
    return at >= 0 && at < ram_size && offset >= 0 && offset < copy->pattern->size &&
           ram[at] == copy->pattern->bytes[offset];
}

static bool is_left(const struct copy *copy)
{
    uint32_t run = 0;
    for (ptrdiff_t at = copy->start; at < copy->end && run < copy->pattern->shortest; at++)
        run = matches(copy, at) ? run + 1 : 0;
    return run >= copy->pattern->shortest;
}

static void drop_destroyed(ptrdiff_t start, ptrdiff_t end, writer by)
{
    for (guint index = copies->len; index-- > 0;) {
        struct copy *copy = &g_array_index(copies, struct copy, index);
        if (copy->start < end && start < copy->end && !is_left(copy)) {
            report((struct event){.copy = copy->id, .by = by});
            count_pages(copy, -1);
            g_array_remove_index_fast(copies, index);
        }
    }
}

static void record_match(const struct window *window, ptrdiff_t at, writer by)
{
    struct copy found = {window->pattern, at - window->offset, at, at, next_id};
    while (matches(&found, found.start - 1))
        found.start--;
    while (matches(&found, found.end))
        found.end++;
    if (found.end - found.start < found.pattern->shortest)
        return;

    struct copy whole = found;
    for (guint index = 0; index < copies->len; index++) {
        struct copy *old = &g_array_index(copies, struct copy, index);
        if (old->pattern == found.pattern && old->origin == found.origin) {
            whole.id = old->id;
            whole.start = MIN(found.start, old->start);
            whole.end = MAX(found.end, old->end);
            count_pages(old, -1);
            g_array_remove_index_fast(copies, index);
            break;
        }
    }
    next_id += whole.id == next_id;
    g_array_append_val(copies, whole);
    count_pages(&whole, 1);
    report((struct event){.address = found.start,
                          .by = by,
                          .copy = whole.id,
                          .pattern = window->index,
                          .offset = found.start - found.origin,
                          .size = found.end - found.start});
}

static bool look_at(ptrdiff_t at, writer by)
{
    if (at < 0 || at > ram_size - (ptrdiff_t)WINDOW)
        return false;
    uint64_t bytes = load(ram + at);
    size_t bit = filter_bit(bytes);
    if (!(filter[bit / 8] >> bit % 8 & 1) || !bytes)
        return false;
    const struct window *window = g_hash_table_lookup(windows, &bytes);
    if (window) {
        g_mutex_lock(&lock);
        record_match(window, at, by);
        g_mutex_unlock(&lock);
    }
    return window;
}

void copies_note_store(size_t at, size_t size, writer by)
{
    if (copies_on_page[at >> PAGE_BITS]) {
        g_mutex_lock(&lock);
        drop_destroyed(at, at + size, by);
        g_mutex_unlock(&lock);
    }
    /* Copying upwards completes the window that ends with the store, and downwards the other. */
    if (!look_at(at + size - WINDOW, by) && size != WINDOW)
        look_at(at, by);
}

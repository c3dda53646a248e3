/* Which code wrote a marked byte, who called it, and where its marks came from. */
#include "writers.h"

#define MAX_DEPTH 24

struct frame follow_frames[1 << FRAME_BITS];

/* `code` is the instruction's place in the host's memory, or NULL. */
uint32_t follow_site(uint64_t address, const uint8_t *code)
{
    struct site site = {.address = address};
    uint64_t key = address;

    if (code)
        memcpy(site.code, code - address % CODE_LINE, CODE_LINE);
    for (int i = 0; i < CODE_LINE; i += 8)
        key = rol64(key * 0x9e3779b97f4a7c15, 29) ^ ldq_he_p(site.code + i);
    uint32_t index = intern(follow_shared->site_keys, TABLE_BITS, key | 1ull << 63);
    uint32_t *number = &follow_shared->site_numbers[index];
    if (index && !*number && follow_shared->site_count < 1 << (TABLE_BITS - 1)) {
        uint32_t fresh = qatomic_fetch_inc(&follow_shared->site_count) + 1;
        follow_shared->sites[fresh] = site;
        *number = fresh;
    }
    return *number;
}

/* Neighbouring slots share cache lines, and different stacks are spread over the table. */
static inline uint32_t frame_at(uint64_t slot)
{
    return (slot / 8 + hash(slot >> 14, FRAME_BITS)) % (1 << FRAME_BITS);
}

HOT void follow_called(CPUX86State *env, uint64_t slot, uint64_t site)
{
    uint32_t index = frame_at(slot);

    follow_frames[index] =
        (struct frame){.site = site, .caller = state_of(env)->frame, .slot = slot};
    state_of(env)->frame = index;
}

HOT void follow_returned(CPUX86State *env, uint64_t slot)
{
    struct frame *frame = &follow_frames[frame_at(slot)];

    state_of(env)->frame = frame->slot == (uint32_t)slot ? frame->caller : 0;
}

static uint32_t call_of(uint32_t index, int depth)
{
    struct frame *frame = &follow_frames[index];

    if (!index || !frame->site || depth == MAX_DEPTH)
        return 0;
    if (!frame->call) {
        uint32_t before = frame->caller == index ? 0 : call_of(frame->caller, depth + 1);
        frame->call =
            intern(follow_shared->calls, TABLE_BITS, (uint64_t)frame->site << 32 | before);
    }
    return frame->call;
}

/* The writer of the first marked byte that a load from this cell may have had. */
static uint32_t cause_of(uint64_t cell)
{
    for (int i = 0; i < 8 && cell + i < follow_cells.count; i++)
        if (follow_cells.marks[cell + i])
            return follow_cells.writers[cell + i];
    return follow_cells.writers[cell];
}

/* Only a writer's first cause is kept. That makes the paths a tree, which loops cannot grow. */
uint32_t follow_writer(CPUX86State *env, uint32_t site, uint8_t mark, enum entry entry)
{
    uint32_t call = env ? call_of(state_of(env)->frame, 0) : 0;
    uint32_t writer = intern(follow_shared->writers, TABLE_BITS, key_of(mark, site, entry, call));

    if (writer && entry == ENTRY_NONE && !follow_shared->causes[writer])
        follow_shared->causes[writer] = cause_of(state_of(env)->last_loaded) ?: writer;
    return writer;
}

void follow_note_store_slowly(CPUX86State *env, uint64_t cell, size_t size, uint32_t site,
                              uint8_t mark)
{
    follow_note_writer(cell, size, follow_writer(env, site, mark, ENTRY_NONE));
}

/* The part of writers.c that every marked store runs. */
#pragma once
#include "engine.h"

#include "intern.h"

#define FRAME_BITS 16

/* Calls are filed by where their return address lies. So the first return after a task switch
 * finds that task's callers, and the engine needs to know nothing of tasks.
 */
extern struct frame {
    uint32_t site, caller;
    uint32_t call; /* its place in `calls`, once a marked store has asked for it */
    uint32_t slot;
} follow_frames[1 << FRAME_BITS];

static inline uint64_t key_of(uint8_t mark, uint32_t site, enum entry entry, uint32_t call)
{
    return (uint64_t)mark << 56 | (uint64_t)site << 32 | entry << 24 | call;
}

void follow_note_store_slowly(CPUX86State *env, uint64_t cell, size_t size, uint32_t site,
                              uint8_t mark);

static inline QEMU_ALWAYS_INLINE void note_store(CPUX86State *env, uint64_t cell, size_t size,
                                                 uint32_t site, uint64_t marks)
{
    uint32_t index = state_of(env)->frame, call = follow_frames[index].call;
    uint8_t mark = fold(marks & low_bytes(size));
    uint64_t key = key_of(mark, site, ENTRY_NONE, call);
    uint32_t writer = hash(key, TABLE_BITS), *writers = follow_cells.writers + cell;

    if (unlikely(follow_shared->writers[writer] != key || (!call && index) ||
                 !follow_cells.page_flags[cell / PAGE] || cell % PAGE > PAGE - size))
        return follow_note_store_slowly(env, cell, size, site, mark);
    for (size_t i = 0; i < size; i++)
        writers[i] = writer;
}

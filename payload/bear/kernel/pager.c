#include "payload/bear/kernel/pager.h"

#include "firmware/lib/string.h"
#include "payload/bear/kernel/dram.h"
#include "payload/bear/kernel/store.h"

/* One instruction can need two pages of code and two of data, so static processes leave these. */
#define NEVER_PINNED 6

struct frame {
    struct space *owner;
    uint16_t page;
    bool dirty;
    uint64_t last_use; /* Zero if it is free. */
};

struct extent {
    uint32_t start, size;
};

static struct frame frames[CHIP_RAM_SIZE / PAGE_SIZE];
static uint64_t uses;

#define for_each_frame(frame)                                                                      \
    for (struct frame *frame = frames; frame < frames + pager_frame_count(); frame++)

unsigned pager_frame_count(void)
{
    return (CHIP_RAM + CHIP_RAM_SIZE - (uint32_t)chip_program_end) / PAGE_SIZE;
}

static uint8_t *bytes_of(const struct frame *frame)
{
    return (uint8_t *)chip_program_end + (frame - frames) * PAGE_SIZE;
}

/* The bytes of a page that are in use. The cipher's cost goes by the byte, so only they travel. */
static struct extent extent_of(const struct space *space, unsigned page)
{
    enum part part = space_part_of(space, page);
    if (page + 1 < space->first_page[part + 1] || part == PART_HEAP)
        return (struct extent){0, PAGE_SIZE};
    if (part == PART_STACK)
        return (struct extent){space->dead_stack, PAGE_SIZE - space->dead_stack};
    return (struct extent){0, (space->layout.sizes[part] - 1) % PAGE_SIZE + 1};
}

static void evict(struct frame *frame)
{
    struct space *space = frame->owner;
    if (frame->dirty) {
        struct extent used = extent_of(space, frame->page);
        store_write(space->first_slot + frame->page, bytes_of(frame) + used.start, used.size);
        space->encrypted++;
    }
    *frame = (struct frame){0};
}

/* The least recently used frame that may leave; NULL if a static process may pin no more. */
static struct frame *choose_frame(bool to_pin)
{
    struct frame *oldest = NULL;
    unsigned unpinned = 0;
    for_each_frame(frame) {
        if (frame->owner && frame->owner->layout.mode == MODE_STATIC)
            continue;
        unpinned++;
        if (!oldest || frame->last_use < oldest->last_use)
            oldest = frame;
    }
    return to_pin && unpinned <= NEVER_PINNED ? NULL : oldest;
}

static struct frame *bring_in(struct space *space, unsigned page)
{
    struct frame *frame = choose_frame(space->layout.mode == MODE_STATIC);
    if (!frame) {
        space->failure = "out of memory";
        return NULL;
    }
    /*
     * The MMU keeps no record of use. With everything unmapped, each page that is still wanted
     * faults once more, which costs a thousandth of a decryption and renews its `last_use`.
     */
    mmu_unmap_all();
    evict(frame);

    uint8_t *bytes = bytes_of(frame);
    unsigned slot = space->first_slot + page;
    memset(bytes, 0, PAGE_SIZE);
    if (store_holds(slot)) {
        struct extent used = extent_of(space, page);
        if (!store_read(slot, bytes + used.start, used.size)) {
            space->failure = "a page was tampered with";
            return NULL;
        }
        space->decrypted++;
    }
    *frame = (struct frame){.owner = space, .page = page};
    return frame;
}

static struct frame *frame_of(const struct space *space, unsigned page)
{
    for_each_frame(frame)
        if (frame->owner == space && frame->page == page)
            return frame;
    return NULL;
}

static uint8_t *unprotected(unsigned slot)
{
    if (!store_holds(slot))
        memset(DRAM->plain[slot], 0, PAGE_SIZE);
    store_set_holds(slot, true);
    return DRAM->plain[slot];
}

uint8_t *pager_get(struct space *space, unsigned page, bool write)
{
    unsigned slot = space->first_slot + page;
    if (!(space->layout.protect & 1 << space_part_of(space, page)))
        return unprotected(slot);
    if (write && !store_writable(slot)) {
        space->failure = "a page ran out of versions";
        return NULL;
    }
    struct frame *frame = frame_of(space, page);
    if (!frame && !(frame = bring_in(space, page)))
        return NULL;
    frame->dirty |= write;
    frame->last_use = ++uses;
    return bytes_of(frame);
}

void pager_evict_all(struct space *space)
{
    mmu_unmap_all();
    for_each_frame(frame)
        if (frame->owner == space)
            evict(frame);
}

void pager_release(struct space *space)
{
    mmu_unmap_all();
    for_each_frame(frame)
        if (frame->owner == space) {
            wipe(bytes_of(frame), PAGE_SIZE);
            *frame = (struct frame){0};
        }
    for (unsigned i = 0; i < space->slot_count; i++)
        store_set_holds(space->first_slot + i, false);
}

unsigned pager_frames_of(const struct space *space)
{
    unsigned count = 0;
    for_each_frame(frame)
        count += frame->owner == space;
    return count;
}

#include "payload/bear/kernel/space.h"

#include "firmware/lib/string.h"
#include "payload/bear/kernel/pager.h"

#define USER_PAGES  (USER_SIZE / PAGE_SIZE)
#define GUARD_PAGES 1 /* Between the heap's limit and the stack's. */

bool space_plan(struct space *space, const struct layout *layout)
{
    *space = (struct space){.layout = *layout};
    for (unsigned part = 0; part < PART_COUNT; part++) {
        if (layout->sizes[part] > USER_SIZE)
            return false;
        space->first_page[part + 1] = space->first_page[part] + pages_in(layout->sizes[part]);
    }
    space->slot_count = space->first_page[PART_COUNT] + pages_in(layout->blocks_size);
    return layout->mode < MODE_COUNT && layout->sizes[PART_STACK] &&
           layout->blocks_size <= USER_SIZE &&
           space->first_page[PART_COUNT] + GUARD_PAGES <= USER_PAGES;
}

enum part space_part_of(const struct space *space, unsigned page)
{
    enum part part = 0;
    while (page >= space->first_page[part + 1])
        part++;
    return part;
}

int32_t space_grow(struct space *space, uint32_t bytes)
{
    if (bytes > space->layout.sizes[PART_HEAP] - space->heap_used)
        return ERROR_NO_MEMORY;
    uint32_t end = USER_BASE + space->first_page[PART_HEAP] * PAGE_SIZE + space->heap_used;
    space->heap_used += bytes;
    return end;
}

/* The page behind an address, if this access to it is allowed; otherwise -1. */
static int page_at(struct space *space, uint32_t address, enum access access)
{
    const uint16_t *first = space->first_page;
    uint32_t place = (address - USER_BASE) / PAGE_SIZE, gap = USER_PAGES - first[PART_COUNT];
    uint32_t stack_bottom = first[PART_STACK] + gap;
    bool code = place < first[PART_DATA];
    bool in_stack = place >= stack_bottom && place < USER_PAGES;

    if (!in_stack && place >= first[PART_HEAP] + pages_in(space->heap_used))
        space->failure = place == stack_bottom - GUARD_PAGES ? "out of stack" : "bad address";
    else if (access == ACCESS_WRITE && code)
        space->failure = "wrote to its code";
    else if (access == ACCESS_EXECUTE && !code)
        space->failure = "ran its data";
    else
        return in_stack ? place - gap : place;
    return -1;
}

bool space_handle_fault(struct space *space, uint32_t address, enum access access)
{
    int page = page_at(space, address, access);
    const uint8_t *bytes = page < 0 ? NULL : pager_get(space, page, access == ACCESS_WRITE);
    if (bytes)
        mmu_map(address, bytes, page < space->first_page[PART_DATA] ? ACCESS_EXECUTE : access);
    return bytes;
}

static bool copy(struct space *space, uint32_t address, uint8_t *buffer, size_t size, bool write)
{
    while (size) {
        int page = page_at(space, address, write ? ACCESS_WRITE : ACCESS_READ);
        uint8_t *bytes = page < 0 ? NULL : pager_get(space, page, write);
        if (!bytes)
            return false;
        size_t offset = address % PAGE_SIZE;
        size_t piece = size < PAGE_SIZE - offset ? size : PAGE_SIZE - offset;
        if (write)
            memcpy(bytes + offset, buffer, piece);
        else
            memcpy(buffer, bytes + offset, piece);
        address += piece;
        buffer += piece;
        size -= piece;
    }
    return true;
}

bool space_read(struct space *space, uint32_t address, void *to, size_t size)
{
    return copy(space, address, to, size, false);
}

bool space_write(struct space *space, uint32_t address, const void *from, size_t size)
{
    return copy(space, address, (void *)from, size, true);
}

/* The marks of memory, for all but the loads and stores of translated code. */
#include "engine.h"

/* Marks have been stored in these cells. Unmarked bytes have no writer, whatever is noted. */
HOT void follow_note_writer(uint64_t cell, size_t size, uint32_t writer)
{
    for (uint64_t page = cell / PAGE; page <= (cell + size - 1) / PAGE; page++)
        if (!follow_cells.page_flags[page] && !qatomic_xchg(&follow_cells.page_flags[page], 1))
            follow_cells.page_list[qatomic_fetch_inc(&follow_cells.area->page_count)] = page;
    for (size_t i = 0; i < size; i++)
        follow_cells.writers[cell + i] = writer;
}

void follow_clear_cells(uint64_t cell, uint64_t size)
{
    uint32_t listed = qatomic_read(&follow_cells.area->page_count);

    if (cell >= follow_cells.count)
        return;
    uint64_t end = cell + MIN(size, follow_cells.count - cell);
    /* A program may reserve far more pages than were ever marked. */
    bool by_list = size / PAGE > listed;
    uint64_t count = by_list ? listed : DIV_ROUND_UP(end, PAGE) - cell / PAGE;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t page = by_list ? follow_cells.page_list[i] : cell / PAGE + i;
        uint64_t from = MAX(cell, page * PAGE), to = MIN(end, (page + 1) * PAGE);
        if (from < to && follow_cells.page_flags[page])
            memset(follow_cells.marks + from, 0, to - from);
    }
}

void follow_get(CPUX86State *env, uint64_t address, uint8_t *marks, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t cell = follow_cell(env, address + done);
        step = within_page(address + done, size - done);
        if (cell == NO_CELL || !follow_cells.page_flags[cell / PAGE]) {
            memset(marks + done, 0, step);
            continue;
        }
        memcpy(marks + done, follow_cells.marks + cell, step);
        for (size_t i = 0; i < step; i++)
            if (marks[done + i])
                state_of(env)->last_loaded = cell + i;
    }
}

void follow_put(CPUX86State *env, uint64_t address, const uint8_t *marks, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        uint64_t cell = follow_cell(env, address + done);
        step = within_page(address + done, size - done);
        if (cell == NO_CELL)
            continue;
        /* Past the middle is the view of encrypted RAM, in which the chips hold ciphertext. */
        if (!IS_PROGRAM && cell >= follow_cells.count / 2)
            follow_clear_cells(cell - follow_cells.count / 2, step);
        uint8_t mark = marks ? fold_bytes(marks + done, step) : 0;
        if (!mark) {
            follow_clear_cells(cell, step);
            continue;
        }
        memcpy(follow_cells.marks + cell, marks + done, step);
        follow_note_writer(cell, step, follow_writer(env, state_of(env)->site, mark, ENTRY_NONE));
    }
}

bool follow_read(CPUX86State *env, uint64_t address, void *data, size_t size)
{
    for (size_t done = 0, step; done < size; done += step) {
        step = within_page(address + done, size - done);
        if (!follow_peek(env, address + done, data + done, step))
            return false;
    }
    return true;
}

/* The mark that a loaded value takes from its address.
 *
 * A pointer takes none: all that is reached from it would be marked, and soon all of memory.
 */
HOT uint8_t follow_look_up(uint64_t index_marks, uint64_t value)
{
    uint8_t mark = fold(index_marks);
    bool pointer = sextract64(value, 0, 48) == value && sextract64(value, 0, 33) != value;

    return mark & DIRECT && !pointer ? mark : 0;
}

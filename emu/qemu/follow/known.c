/* Marks by value: words of eight bytes that get a mark whenever they arrive from outside. */
#include "engine.h"

#include "intern.h"

#define WORD 8
/* A word with fewer different bytes could as well be innocent. */
#define LEAST_VARIETY 6

void follow_enter(const struct arrival *by, uint64_t cell, size_t size, uint8_t mark)
{
    follow_activate();
    qatomic_or(&follow_shared->entered, mark);
    for (size_t i = 0; i < size; i++) {
        uint8_t *held = &follow_cells.marks[cell + i];
        if ((*held & mark) != mark) {
            *held |= mark;
            follow_note_writer(cell + i, 1, follow_writer(by->env, by->site, *held, by->entry));
        }
    }
}

static inline uint8_t mark_of_word(uint64_t word, enum entry entry)
{
    if (likely(!follow_shared->filter[hash(word, FILTER_BITS)]) || !word)
        return 0;
    uint32_t index = hash(word, TABLE_BITS);
    for (int probe = 0; probe < MAX_PROBES; probe++, index = (index + 1) % (1 << TABLE_BITS)) {
        uint16_t mark = follow_shared->known_marks[index];
        if (follow_shared->known[index] == word)
            return entry != ENTRY_STORE || mark & STORED ? mark : 0;
        if (index && !follow_shared->known[index])
            break;
    }
    return 0;
}

size_t follow_search_cells(const struct arrival *by, uint64_t cell, const uint8_t *data,
                           size_t size)
{
    size_t found = 0, end = 0;

    for (size_t at = 0; follow_shared->known_count && at + WORD <= size; at++) {
        uint8_t mark = mark_of_word(ldq_he_p(data + at), by->entry);
        if (mark) {
            follow_enter(by, cell + at, WORD, mark);
            found += at + WORD - MAX(at, end);
            end = at + WORD;
        }
    }
    return found;
}

size_t follow_search(const struct arrival *by, uint64_t address, uint64_t size)
{
    uint8_t data[PAGE + WORD] __attribute__((uninitialized));
    size_t found = 0, end = 0;
    uint64_t cell = NO_CELL;

    for (uint64_t done = 0; follow_shared->known_count && done + WORD <= size; done += PAGE) {
        size_t length = MIN(size - done, PAGE + WORD - 1);
        if (!follow_read(by->env, address + done, data, length))
            break;
        for (size_t at = 0; at + WORD <= length; at++) {
            uint8_t mark = mark_of_word(ldq_he_p(data + at), by->entry);
            /* The word may lie in two pages. */
            for (size_t i = MAX(done + at, end); mark && i < done + at + WORD; i++, found++) {
                bool follows = found && i == end && (address + i) % PAGE && cell != NO_CELL;
                cell = follows ? cell + 1 : follow_cell(by->env, address + i);
                end = i + 1;
                /* A cipher copies its key for every block, and then the mark is there already. */
                if (cell != NO_CELL && (follow_cells.marks[cell] & mark) != mark)
                    follow_enter(by, cell, 1, mark);
            }
        }
    }
    return found;
}

static void remember_word(const uint8_t *marks, const uint8_t *data)
{
    int variety = 0;

    for (int i = 0; i < WORD; i++)
        variety += !memchr(data, data[i], i);
    if (variety < LEAST_VARIETY)
        return;
    uint64_t word = ldq_he_p(data);
    uint32_t index = intern(follow_shared->known, TABLE_BITS, word);
    if (!index) {
        qatomic_inc(&follow_shared->forgotten);
        return;
    }
    qatomic_or(&follow_shared->known_marks[index], fold(ldq_he_p(marks)));
    qatomic_or(&follow_shared->filter[hash(word, FILTER_BITS)], FILTER_INPUT);
    qatomic_set(&follow_shared->known_count, 1);
}

/* These bytes are leaving for a pipe or a disk. If they come back, so do their marks. */
void follow_remember(uint64_t cell, const uint8_t *data, size_t size)
{
    const uint8_t *marks = follow_cells.marks + cell;
    size_t run = 0;

    for (size_t at = 0; at < size; at++) {
        if (!follow_cells.page_flags[(cell + at) / PAGE]) {
            at += within_page(cell + at, PAGE) - 1;
            run = 0;
            continue;
        }
        run = marks[at] & DIRECT ? run + 1 : 0;
        bool last = at + 1 == size || !(marks[at + 1] & DIRECT);
        if (run >= WORD && (run % WORD == 0 || last))
            remember_word(marks + at + 1 - WORD, data + at + 1 - WORD);
    }
}

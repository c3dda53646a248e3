/* The memory that the engine shares with emu/follow/layout.py, which mirrors these layouts. */
#pragma once
#include <stdint.h>

/* A mark has a bit for each of seven secrets, and this one unless they reach the byte only through
 * comparisons.
 */
#define DIRECT 0x80

#define TABLE_BITS     21
#define FILTER_BITS    16
#define MAX_ROUTINES   4096
#define MAX_UNRULED    256
#define MAX_SOURCES    16
#define MAX_THREADS    1024
#define MAX_UNFINISHED 1024
#define CODE_LINE      64
#define CODE_WINDOW    256
#define ARGUMENTS      12

/* A single program has the addresses below GUEST_END, and its `struct area` at PROGRAM_AREA. */
#define GUEST_END    (1ull << 40)
#define PROGRAM_AREA (1ull << 41)

enum {
    FROM_RESULT = ARGUMENTS,
    FROM_NOTHING
};

/* (An argument, or the memory at `at` past it) * times + plus. */
struct value {
    int64_t at, times, plus;
    uint8_t from, indirect, width, given;
};

struct buffer {
    struct value pointer, size;
};

enum action {
    ACTION_CLEAR,
    ACTION_MARK,
    ACTION_STOP
};

struct routine {
    uint64_t address; /* with a window, only its place in a page */
    struct buffer output, message;
    uint16_t window_start, window_size; /* code around the entry, in the same page */
    uint8_t action, mark, on_entry;
    uint8_t met; /* the marks that it changed */
    uint64_t calls, bytes;
    uint8_t window[CODE_WINDOW];
};

/* An instruction, and the aligned line of code that it starts in. */
struct site {
    uint64_t address;
    uint8_t code[CODE_LINE];
};

/* How marks came into memory. */
enum entry {
    ENTRY_NONE,
    ENTRY_INPUT,
    ENTRY_DMA,
    ENTRY_STORE,
    ENTRY_ROUTINE
};

/* A known word is looked for in input and, with this bit beside its mark, in what CPUs store. */
#define STORED 0x100
enum {
    FILTER_INPUT = 1,
    FILTER_STORED = 2
};

struct shared {
    /* From the harness. */
    uint64_t cells; /* how many bytes have a mark */
    uint32_t routine_count, source_count, known_count, expecting;
    /* From both. */
    uint32_t active, entered;
    /* From the engine. */
    uint32_t site_count, forgotten, escaped;
    uint32_t registers_at, vectors_at, floats_at, marks_at; /* offsets from a CPU's state */

    struct {
        uint64_t device, inode, mark;
    } sources[MAX_SOURCES];
    struct {
        uint64_t key, count;
        char name[48];
    } unruled[MAX_UNRULED];
    struct routine routines[MAX_ROUTINES];

    uint8_t filter[1 << FILTER_BITS];
    uint64_t known[1 << TABLE_BITS];
    uint16_t known_marks[1 << TABLE_BITS];

    uint64_t calls[1 << TABLE_BITS];   /* site << 32 | the call before */
    uint64_t writers[1 << TABLE_BITS]; /* mark << 56 | site << 32 | entry << 24 | call */
    uint32_t causes[1 << TABLE_BITS];  /* the writer whose bytes each one first carried on */
    uint64_t site_keys[1 << TABLE_BITS];
    uint32_t site_numbers[1 << TABLE_BITS];
    struct site sites[1 << TABLE_BITS];
};

/* The marks of one address space. A machine's is in the same file, on the page after `shared`.
 *
 * A cell is a program's address or an offset in a machine's RAM. From AREA_HEADER on come: the list
 * of pages that ever had a mark (4 bytes each), a flag for each page that is in the list, a mark
 * for each cell, and a writer for each cell (4 bytes).
 */
#define AREA_HEADER 0x10000
struct area {
    uint32_t page_count;
    uint32_t stopped_at; /* a routine's number plus 1 */
    struct {
        uint64_t id, state;
    } threads[MAX_THREADS];
    /* The output of the calls that are to be cleared, but have not returned. */
    struct {
        uint64_t cell, size, call;
    } unfinished[MAX_UNFINISHED];
};

/* What the engine's files share at run time. docs/internals/following.md describes the whole. */
#pragma once
#include "qemu/osdep.h"

#include "cpu.h"
#include "hooks.h"
#include "shared.h"

/* QEMU's hardening flags would double the cost of the smallest functions. */
#define HOT __attribute__((zero_call_used_regs("skip")))

#ifdef CONFIG_USER_ONLY
#define IS_PROGRAM true
#else
#define IS_PROGRAM false
#endif

#define EACH_BYTE 0x0101010101010101ull
#define PAGE      4096
#define NO_CELL   UINT64_MAX
#define MAX_MSRS  64

struct follow_cpu {
    CPUX86State marks;    /* each register's marks lie MARKS past the register */
    uint64_t last_loaded; /* the cell of the latest marked load */
    uint64_t frame;       /* the innermost call */
    uint64_t mmu;         /* a machine's MMU index plus 1, if it is not the usual one */
    /* For the rule of the helper that is being called. */
    uint64_t operands, site, top;
    ZMMReg spill;
    struct {
        uint64_t number, marks;
    } msrs[MAX_MSRS];
};

#define MARKS          (offsetof(X86CPU, follow) - offsetof(X86CPU, env))
#define STATE(field)   (MARKS + offsetof(struct follow_cpu, field))
#define marks_of(data) ((uint8_t *)(data) + MARKS)

static inline struct follow_cpu *state_of(CPUX86State *env)
{
    return (struct follow_cpu *)marks_of(env);
}

/* The marks of all eight bytes together. */
static inline uint8_t fold(uint64_t marks)
{
    marks |= marks >> 32;
    marks |= marks >> 16;
    return marks | marks >> 8;
}

static inline uint8_t fold_bytes(const uint8_t *marks, size_t size)
{
    uint8_t all = 0;
    for (size_t i = 0; i < size; i++)
        all |= marks[i];
    return all;
}

static inline uint64_t low_bytes(unsigned count)
{
    return count >= 8 ? UINT64_MAX : (1ull << 8 * count) - 1;
}

/* setup.c */
struct cells {
    struct area *area;
    uint32_t *page_list, *writers;
    uint8_t *page_flags, *marks;
    uint64_t count;
};
extern struct shared *follow_shared;
extern struct cells follow_cells;
void follow_activate(void);
uint64_t *follow_unruled_counter(const char *name);

/* machine.c or program.c */
void *follow_map_area(const char *path, void *after_shared, size_t size);
/* Where a virtual address has its mark, or NO_CELL. It raises no fault. */
uint64_t follow_cell(CPUX86State *env, uint64_t address);
/* Reads within one page. */
bool follow_peek(CPUX86State *env, uint64_t address, void *data, size_t size);
void follow_stop(unsigned routine);
/* A machine's loads and stores of 1 << n bytes. */
extern void *const follow_loads[4], *const follow_stores[4];

/* memory.c. Addresses are virtual. */
void follow_note_writer(uint64_t cell, size_t size, uint32_t writer);
void follow_clear_cells(uint64_t cell, uint64_t size);
void follow_get(CPUX86State *env, uint64_t address, uint8_t *marks, size_t size);
/* With NULL for `marks`, it clears. */
void follow_put(CPUX86State *env, uint64_t address, const uint8_t *marks, size_t size);
bool follow_read(CPUX86State *env, uint64_t address, void *data, size_t size);
uint8_t follow_look_up(uint64_t index_marks, uint64_t value);

static inline size_t within_page(uint64_t address, uint64_t size)
{
    return MIN(size, PAGE - address % PAGE);
}

/* writers.c */
uint32_t follow_site(uint64_t address, const uint8_t *code);
void follow_called(CPUX86State *env, uint64_t slot, uint64_t site);
void follow_returned(CPUX86State *env, uint64_t slot);
/* `env` is NULL for a device. */
uint32_t follow_writer(CPUX86State *env, uint32_t site, uint8_t mark, enum entry entry);

/* known.c */
struct arrival {
    CPUX86State *env;
    uint32_t site;
    enum entry entry;
};
void follow_enter(const struct arrival *by, uint64_t cell, size_t size, uint8_t mark);
/* These mark the known words in some cells, or at some addresses, and say how many there were. */
size_t follow_search_cells(const struct arrival *by, uint64_t cell, const uint8_t *data,
                           size_t size);
size_t follow_search(const struct arrival *by, uint64_t address, uint64_t size);
void follow_remember(uint64_t cell, const uint8_t *data, size_t size);

/* xsave.c */
void follow_save_state(CPUX86State *env, uint64_t address, uint64_t parts);
void follow_restore_state(CPUX86State *env, uint64_t address, uint64_t parts, bool has_header);

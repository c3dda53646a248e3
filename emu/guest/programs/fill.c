/*
 * fill SEED PERCENT: fills that share of free memory with seeded data, in a process `filler`.
 * fill - PERCENT: fills it with the 16 bytes on standard input, in a process `pattern`.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "holder.h"

/* Linux counts as free the reserves that it would rather empty the page cache than touch. */
#define HEADROOM       (32u << 20)
#define HUGE_PAGE      (2u << 20)
#define PATTERN_WORDS  2
#define ODD_MULTIPLIER 0x9e3779b97f4a7c15 /* 2^64 divided by the golden ratio */

static uint64_t *words;
static size_t count;

/* Each step is a bijection of the sum, so a change to any one word changes the result. */
static void answer(int fd)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum = ((sum << 23 | sum >> 41) ^ words[i]) * ODD_MULTIPLIER;
    dprintf(fd, "%016" PRIx64 " %zu\n", sum, count * sizeof *words);
}

static void fill_from_seed(uint64_t state)
{
    for (size_t i = 0; i < count; i++) {
        state = state * ODD_MULTIPLIER + 1;
        words[i] = state ^ state >> 32;
    }
}

/* A word at a time, so that the registers, which the kernel would save, never hold a whole copy. */
static void fill_with_pattern(void)
{
    const ssize_t size = PATTERN_WORDS * sizeof *words;
    if (must(read(STDIN_FILENO, words, size), "standard input") != size)
        errx(1, "the pattern needs %zd bytes", size);
    volatile uint64_t *word = words;
    for (size_t i = PATTERN_WORDS; i < count; i++)
        word[i] = word[i - PATTERN_WORDS];
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: fill SEED|- PERCENT");
    struct sysinfo memory;
    must(sysinfo(&memory), "sysinfo");
    size_t available = memory.freeram * memory.mem_unit;
    if (available < 2 * HEADROOM)
        errx(1, "too little memory is free");
    size_t size = (available - HEADROOM) / 100 * strtoul(argv[2], NULL, 0);
    size -= size % HUGE_PAGE;
    words = allocate(size);
    madvise(words, size, MADV_HUGEPAGE); /* only for speed */
    count = size / sizeof *words;
    if (!strcmp(argv[1], "-")) {
        fill_with_pattern();
        hold("pattern", answer);
    }
    fill_from_seed(strtoull(argv[1], NULL, 0));
    hold("filler", answer);
}

/* follow WORK ROUNDS: reads a key of 32 bytes, and works. It prints only how much it did. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORDS (1 << 16)
#define TEXT  24

static uint32_t key[8], data[WORDS];

static inline uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

static inline void quarter(uint32_t *x, int a, int b, int c, int d)
{
    x[d] = rotate(x[d] ^ (x[a] += x[b]), 16);
    x[b] = rotate(x[b] ^ (x[c] += x[d]), 12);
    x[d] = rotate(x[d] ^ (x[a] += x[b]), 8);
    x[b] = rotate(x[b] ^ (x[c] += x[d]), 7);
}

/* ChaCha20's rounds. Nearly every instruction has a marked operand. */
static void encipher(uint32_t round)
{
    for (uint32_t at = 0; at < WORDS; at += 16) {
        uint32_t start[16] = {[12] = at, [13] = round}, x[16];
        memcpy(start + 4, key, sizeof(key));
        memcpy(x, start, sizeof(x));
        for (int i = 0; i < 10; i++) {
            quarter(x, 0, 4, 8, 12), quarter(x, 1, 5, 9, 13);
            quarter(x, 2, 6, 10, 14), quarter(x, 3, 7, 11, 15);
            quarter(x, 0, 5, 10, 15), quarter(x, 1, 6, 11, 12);
            quarter(x, 2, 7, 8, 13), quarter(x, 3, 4, 9, 14);
        }
        for (int i = 0; i < 16; i++)
            data[at + i] ^= x[i] + start[i];
    }
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* What a program does while it merely holds a key: it allocates, formats, sorts and parses. */
static void sort(uint32_t round)
{
    static char *lines[WORDS / 32];
    const size_t count = sizeof(lines) / sizeof(*lines);

    for (size_t i = 0; i < count; i++)
        snprintf(lines[i] = malloc(TEXT), TEXT, "%u", round = round * 1664525 + 1013904223);
    qsort(lines, count, sizeof(*lines), by_text);
    for (size_t i = 0; i < count; i++) {
        data[i] += strtoul(lines[i], NULL, 10);
        free(lines[i]);
    }
}

int main(int count, char **words)
{
    if (count != 3 || read(0, key, sizeof(key)) != sizeof(key))
        return 1;
    int rounds = atoi(words[2]);
    for (int round = 0; round < rounds; round++)
        (strcmp(words[1], "encrypt") ? sort : encipher)(round);
    __asm__ volatile("" ::"r"(data) : "memory");
    printf("%d rounds\n", rounds);
}

/*
 * Small programs that each hide a key in another way, which no search for known forms finds.
 *
 *     hiders WAY [wipe]
 *
 * Each reads 32 bytes, keeps them in disguise, and wipes the original. With `wipe` it also wipes
 * the disguise. With no argument, the ways are listed.
 */
#define _GNU_SOURCE
#include <immintrin.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tidy.h"

#define SIZE  32
#define WORDS (SIZE / 8)
#define PAGE  4096
#define EACH  for (size_t i = 0; i < SIZE; i++)

union bytes {
    uint8_t b[PAGE];
    uint16_t h[PAGE / 2];
    uint32_t w[PAGE / 4];
    uint64_t q[PAGE / 8];
    double d[PAGE / 8];
    long double x[PAGE / 16];
    __m128i m[PAGE / 16];
    __m256i y[PAGE / 32];
};

union bytes key, pad, kept;
static bool wipes;

static void forget(void *memory, size_t size)
{
    if (wipes)
        explicit_bzero(memory, size);
}

static void mask_into(volatile uint8_t *to)
{
    EACH to[i] = key.b[i] ^ pad.b[i];
}

static void xor_pad(void)
{
    mask_into(kept.b);
}

static void added_pad(void)
{
    for (size_t i = 0; i < WORDS; i++)
        kept.q[i] = key.q[i] + pad.q[i];
}

static void rotated(void)
{
    EACH kept.b[i] = key.b[i] << (i % 7 + 1) | key.b[i] >> (7 - i % 7);
}

static void substituted(void)
{
    static volatile uint8_t table[256];

    for (size_t i = 0; i < 256; i++)
        table[i] = i * 167 + 13;
    EACH kept.b[i] = table[key.b[i]];
}

/* As in KeePass's CVE-2023-32784: a freed string for each character typed, with only that one. */
static void one_in_each_string(void)
{
    volatile char *strings[SIZE];

    EACH
    {
        strings[i] = memset(malloc(64), '*', 64);
        strings[i][16 + i] = key.b[i];
    }
    EACH
    {
        forget((void *)strings[i], 64);
        free((void *)strings[i]);
    }
}

static void a_bit_in_each_byte(void)
{
    for (size_t i = 0; i < 8 * SIZE; i++)
        kept.b[i] = key.b[i / 8] >> i % 8 & 1;
}

static void through_the_carry_flag(void)
{
    for (size_t i = 0; i < 8 * SIZE; i++)
        __asm__("bt %2, %1; setc %0" : "=m"(kept.b[i]) : "r"(key.q[i / 64]), "r"(i % 64) : "cc");
}

static void conditional_moves(void)
{
    for (size_t i = 0; i < 8 * SIZE; i++) {
        uint32_t letter = 'n';

        __asm__("test %1, %2; cmovnz %3, %0"
                : "+r"(letter)
                : "r"(key.w[i / 32]), "r"(1u << i % 32), "r"('y')
                : "cc");
        kept.b[i] = letter;
    }
}

static void differences(void)
{
    EACH kept.b[i] = key.b[i] - key.b[i + 1];
}

static void multiplied(void)
{
    for (size_t i = 0; i < WORDS; i++)
        kept.q[i] = key.q[i] * 0x9e3779b97f4a7c15;
}

static void remainders(void)
{
    static volatile uint32_t moduli[] = {65521, 65519, 65497};

    for (size_t i = 0; i < 3 * SIZE / 4; i++)
        kept.h[i] = key.w[i / 3] % moduli[i % 3];
}

static void shares(void)
{
    for (size_t x = 1; x <= 3; x++)
        EACH kept.h[x * SIZE + i] = (key.b[i] + x * pad.b[i]) % 257;
}

static void printed_in_octal(void)
{
    EACH snprintf((char *)kept.b + 8 * i, 8, "%o;", key.b[i] + 0x140);
}

static void doubles(void)
{
    EACH kept.d[i] = key.b[i] / 7.0;
}

static void long_doubles(void)
{
    EACH kept.x[i] = key.b[i] * 3.25L;
}

static void vector_shuffle(void)
{
    __m256i order = _mm256_setr_epi8(9, 2, 14, 7, 0, 11, 5, 12, 3, 15, 8, 1, 13, 6, 10, 4, 6, 12, 1,
                                     15, 9, 3, 10, 0, 13, 7, 2, 11, 4, 14, 8, 5);

    kept.y[0] = _mm256_permute4x64_epi64(_mm256_shuffle_epi8(key.y[0], order), 0x72);
}

static void gathered(void)
{
    for (size_t i = 0; i < WORDS; i++)
        kept.y[i] = _mm256_i32gather_epi32((int *)pad.w,
                                           _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(key.q[i])), 4);
}

/* As ssh-agent does: encrypted, under a key that lies beside it. */
static void aes_rounds(void)
{
    for (size_t i = 0; i < 2; i++)
        kept.m[i] = _mm_aesenc_si128(_mm_aesenc_si128(key.m[i], pad.m[0]), pad.m[1]);
}

static void carryless_product(void)
{
    for (size_t i = 0; i < WORDS; i++)
        kept.m[i] = _mm_clmulepi64_si128(_mm_cvtsi64_si128(key.q[i]), pad.m[0], 0);
}

static void checksums(void)
{
    for (size_t i = 0; i < SIZE / 4; i++)
        kept.w[i] = _mm_crc32_u32(1, key.w[i]);
}

static void odd_and_even_bits(void)
{
    for (size_t i = 0; i < 2 * WORDS; i++)
        kept.w[i] = _pext_u64(key.q[i / 2], 0x5555555555555555u << i % 2);
}

static void rc4_state(void)
{
    uint8_t j = 0;

    for (size_t i = 0; i < 256; i++)
        kept.b[i] = i;
    for (size_t i = 0; i < 256; i++) {
        uint8_t here = kept.b[i];

        j += here + key.b[i % SIZE];
        kept.b[i] = kept.b[j];
        kept.b[j] = here;
    }
}

static void atomically(void)
{
    for (size_t i = 0; i < WORDS; i++) {
        kept.q[i] = pad.q[i];
        __atomic_fetch_xor(&kept.q[i], key.q[i], __ATOMIC_SEQ_CST);
    }
}

static void load_masked(void)
{
    __asm__ volatile("vmovdqa key(%rip), %ymm15; vpxor pad(%rip), %ymm15, %ymm15");
}

static void in_a_register(void)
{
    load_masked();
    explicit_bzero(key.b, SIZE);
    if (!wipes)
        _exit(0);
}

static void ignore(int number)
{
    (void)number;
}

/* The program never stores it: the kernel does, when it saves the registers for a handler. */
static void in_a_signal_frame(void)
{
    stack_t stack = {.ss_sp = malloc(16 * PAGE), .ss_size = 16 * PAGE};

    sigaltstack(&stack, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_ONSTACK}, NULL);
    load_masked();
    raise(SIGUSR1);
    forget(stack.ss_sp, stack.ss_size);
}

static void *mask_on_the_stack(void *unused)
{
    uint8_t local[PAGE];

    mask_into(local);
    forget(local, SIZE);
    clear_registers();
    return unused;
}

static void on_a_threads_stack(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, mask_on_the_stack, NULL);
    pthread_join(thread, NULL);
}

static void in_a_child(void)
{
    if (fork())
        wait(NULL);
    else
        mask_into(pad.b);
    forget(pad.b, SIZE);
}

static void in_a_page_given_back(void)
{
    uint8_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mask_into(page);
    forget(page, SIZE);
    munmap(page, PAGE);
}

static void through_a_pipe(void)
{
    int ends[2];

    mask_into(pad.b);
    if (pipe(ends) || write(ends[1], pad.b, SIZE) != SIZE || read(ends[0], kept.b, SIZE) != SIZE)
        abort();
    explicit_bzero(pad.b, SIZE);
}

/* A child that only starts a program borrows its parent's memory, and has no copy to wipe. */
static void while_a_command_runs(void)
{
    mask_into(kept.b);
    if (system("true"))
        abort();
}

/* That a value has left the program does not make it public. */
static void sent_out(void)
{
    mask_into(kept.b);
    if (write(STDOUT_FILENO, kept.b, SIZE) != SIZE)
        abort();
}

__attribute__((noipa)) void mac(uint8_t *out, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[i] = key.b[i] * key.b[SIZE - 1 - i] + pad.b[i];
}

/* No real MAC, but one that a user can declare to be. */
static void own_mac(void)
{
    mac(kept.b, SIZE / 2);
}

#define WAY(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*hide)(void);
} ways[] = {
    WAY(xor_pad),
    WAY(added_pad),
    WAY(rotated),
    WAY(substituted),
    WAY(one_in_each_string),
    WAY(a_bit_in_each_byte),
    WAY(through_the_carry_flag),
    WAY(conditional_moves),
    WAY(differences),
    WAY(multiplied),
    WAY(remainders),
    WAY(shares),
    WAY(printed_in_octal),
    WAY(doubles),
    WAY(long_doubles),
    WAY(vector_shuffle),
    WAY(gathered),
    WAY(aes_rounds),
    WAY(carryless_product),
    WAY(checksums),
    WAY(odd_and_even_bits),
    WAY(rc4_state),
    WAY(atomically),
    WAY(in_a_register),
    WAY(in_a_signal_frame),
    WAY(on_a_threads_stack),
    WAY(in_a_child),
    WAY(in_a_page_given_back),
    WAY(through_a_pipe),
    WAY(while_a_command_runs),
    WAY(sent_out),
    WAY(own_mac),
};

int main(int count, char **words)
{
    uint32_t state = 1;

    for (size_t i = 0; i < PAGE; i++)
        pad.b[i] = (state = state * 1664525 + 1013904223) >> 24;
    wipes = count > 2;
    for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
        if (count == 1) {
            puts(ways[i].name);
        } else if (!strcmp(words[1], ways[i].name)) {
            if (read(STDIN_FILENO, key.b, SIZE) != SIZE)
                return 1;
            ways[i].hide();
            explicit_bzero(key.b, SIZE);
            forget(&kept, sizeof(kept));
            tidy();
        }
    }
    return 0;
}

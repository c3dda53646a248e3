/* The AES key schedule (FIPS 197, 5.2). A word is four bytes of it, loaded little-endian. */
#pragma once

#include <stdint.h>

#define AES_MAX_WORDS 60
#define AES_BLOCK     16
#define AES_CONSTANT  0x63636363u /* what the S-box adds last, to each byte of a word */

/* Filled when the library is loaded. aes_rcon[1] is the first round constant. */
extern uint8_t aes_sbox[256];
extern const uint8_t aes_rcon[11];

static inline uint32_t rotate_right(uint32_t word, int bits)
{
    return word >> bits | word << (32 - bits);
}

static inline int aes_schedule_words(int key_words)
{
    return 4 * (key_words + 7);
}

/* Whether word i is the plain XOR of words i - 1 and i - key_words. */
static inline int aes_word_is_linear(int i, int key_words)
{
    return i % key_words != 0 && !(key_words == 8 && i % 8 == 4);
}

/* What is XORed with word i - key_words to give word i, from word i - 1. */
uint32_t aes_step(uint32_t previous, int i, int key_words);

/* Fill in the whole schedule from the key_words words at words[first]. */
void aes_expand_from(uint32_t *words, int first, int key_words);

/* FIPS 197, 5.1.2, on a block. A negative count undoes it. */
void aes_shift_rows(uint8_t *to, const uint8_t *from, int times);

/* FIPS 197, 5.1.3 and 5.3.3, on one column. */
uint32_t aes_mix_column(uint32_t column);
uint32_t aes_unmix_column(uint32_t column);

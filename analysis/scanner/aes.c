#include "aes.h"

uint8_t aes_sbox[256];
const uint8_t aes_rcon[11] = {0x00, 0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36};

/* Each byte times x in GF(2^8). */
static uint32_t times_x(uint32_t bytes)
{
    return (bytes & 0x7f7f7f7f) << 1 ^ (bytes >> 7 & 0x01010101) * 0x1b;
}

/* FIPS 197, 5.1.1: the inverse in the field, then an affine map. x + 1 generates the field. */
__attribute__((constructor(101))) static void make_sbox(void)
{
    uint8_t power[256] = {1};
    for (int i = 1; i < 256; i++)
        power[i] = power[i - 1] ^ times_x(power[i - 1]);
    aes_sbox[0] = 0x63;
    for (int i = 0; i < 255; i++) {
        uint32_t b = power[255 - i];
        b ^= b << 1 ^ b << 2 ^ b << 3 ^ b << 4;
        aes_sbox[power[i]] = b ^ b >> 8 ^ 0x63;
    }
}

static uint32_t sub_word(uint32_t word)
{
    uint32_t result = 0;
    for (int shift = 0; shift < 32; shift += 8)
        result |= (uint32_t)aes_sbox[word >> shift & 0xff] << shift;
    return result;
}

uint32_t aes_step(uint32_t previous, int i, int key_words)
{
    if (i % key_words == 0)
        return sub_word(rotate_right(previous, 8)) ^ aes_rcon[i / key_words];
    return aes_word_is_linear(i, key_words) ? previous : sub_word(previous);
}

void aes_expand_from(uint32_t *words, int first, int key_words)
{
    for (int i = first + key_words; i < aes_schedule_words(key_words); i++)
        words[i] = words[i - key_words] ^ aes_step(words[i - 1], i, key_words);
    for (int i = first + key_words - 1; i >= key_words; i--)
        words[i - key_words] = words[i] ^ aes_step(words[i - 1], i, key_words);
}

void aes_shift_rows(uint8_t *to, const uint8_t *from, int times)
{
    for (int i = 0; i < AES_BLOCK; i++)
        to[i] = from[(i + 4 * (i % 4) * (times & 3)) % AES_BLOCK];
}

uint32_t aes_mix_column(uint32_t column)
{
    uint32_t next = rotate_right(column, 8);
    return times_x(column ^ next) ^ next ^ rotate_right(column ^ next, 16);
}

uint32_t aes_unmix_column(uint32_t column)
{
    /* The inverse polynomial is the forward one times 4x^2 + 5. */
    return aes_mix_column(column ^ times_x(times_x(column ^ rotate_right(column, 16))));
}

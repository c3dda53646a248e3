/* The round keys of a known AES key, as each kind of implementation stores them. */
#include "aes.h"
#include "scanner.h"

/* As in derived.py. */
enum storage {
    PLAIN,
    VECTOR_PERMUTE,
    BIT_SLICED
};

/* Vector-permute AES (Hamburg, CHES 2009) keeps bytes in another basis of the field: one to
 * encrypt and one to decrypt. These are the images of bits 0 to 7. */
static const uint8_t encryption_basis[8] = {0x70, 0x2a, 0x98, 0x08, 0x4d, 0x7c, 0x7d, 0x81};
static const uint8_t decryption_basis[8] = {0x5f, 0x54, 0x04, 0x1a, 0x65, 0x05, 0xe6, 0x94};

static uint32_t in_basis(const uint8_t *basis, uint32_t column)
{
    uint32_t result = 0;
    for (int bit = 0; bit < 8; bit++)
        result ^= (column >> bit & 0x01010101) * basis[bit];
    return result;
}

static uint8_t *put_shifted(uint8_t *out, const uint32_t columns[4], int shifts)
{
    aes_shift_rows(out, (const uint8_t *)columns, shifts);
    return out + AES_BLOCK;
}

/* It leaves out ShiftRows and the S-box's constant, and its round keys make up for both. */
static uint8_t *put_vector_permute(uint8_t *out, const uint32_t *key, int round, int rounds)
{
    uint32_t encrypt[4], decrypt[4];
    for (int i = 0; i < 4; i++) {
        uint32_t bare = key[i] ^ AES_CONSTANT, mapped = in_basis(encryption_basis, bare);
        if (round == 0) {
            encrypt[i] = in_basis(encryption_basis, key[i]);
            decrypt[i] = key[i];
        } else if (round == rounds) {
            encrypt[i] = bare;
            decrypt[i] = in_basis(decryption_basis, bare);
        } else {
            encrypt[i] =
                rotate_right(mapped, 8) ^ rotate_right(mapped, 16) ^ rotate_right(mapped, 24);
            decrypt[i] = rotate_right(in_basis(decryption_basis, aes_unmix_column(bare)), 8);
        }
    }
    return put_shifted(put_shifted(out, encrypt, -round), decrypt, rounds - round);
}

/* BearSSL's packed form: each word holds `planes` bits of every byte, row by row. */
static uint8_t *put_bit_sliced(uint8_t *out, const uint8_t *key, int planes)
{
    for (int first = 0; first < 8; first += planes, out += 2 * planes) {
        uint64_t word = 0;
        for (int i = 0; i < AES_BLOCK; i++)
            word |= (uint64_t)(key[i] >> first & ((1 << planes) - 1))
                    << planes * (4 * (i % 4) + i / 4);
        memcpy(out, &word, 2 * planes);
    }
    return out;
}

/* Writes two blocks a round at most, and returns the size. PLAIN leaves out the key itself, and
 * the others leave out `skipped` rounds. */
size_t round_keys(const uint8_t *key, size_t key_size, enum storage storage, size_t skipped,
                  uint8_t *out)
{
    uint32_t words[AES_MAX_WORDS];
    int key_words = key_size / 4, count = aes_schedule_words(key_words);
    uint8_t *end = out;
    memcpy(words, key, key_size);
    aes_expand_from(words, 0, key_words);
    if (storage == PLAIN) {
        memcpy(end, words + key_words, 4 * (count - key_words));
        end += 4 * (count - key_words);
        for (int i = 4; i < count - 4; i++, end += 4)
            memcpy(end, &(uint32_t){aes_unmix_column(words[i])}, 4);
    } else if (storage == VECTOR_PERMUTE) {
        for (int i = 4 * skipped; i < count; i += 4)
            end = put_vector_permute(end, words + i, i / 4, count / 4 - 1);
    } else {
        for (int planes = 2; planes <= 4; planes += 2)
            for (int i = 4 * skipped; i < count; i += 4)
                end = put_bit_sliced(end, (const uint8_t *)(words + i), planes);
    }
    return end - out;
}

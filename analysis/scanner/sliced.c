/* Find bit-sliced AES schedules. A bit-sliced cipher works on several blocks at once, so it keeps
 * each bit of a round key once for each block. Memory whose bits come in pairs is rare. */
#include "layout.h"

/* A round key is eight planes, one for each bit of a byte. A plane has that bit of all 16 bytes,
 * row by row, each `copies` times. In the order of _SLICINGS in aes.py. */
static const struct slicing {
    int copies;
    bool backwards;  /* the last byte comes first */
    bool constant;   /* the S-box's constant is XORed in */
    bool fix_sliced; /* ShiftRows is undone once more for each round (Adomnicai and Peyrin, 2020) */
} slicings[] = {
    {2, false, false, false}, /* BearSSL's aes_ct */
    {4, false, false, false}, /* and aes_ct64 */
    {2, false, true, true},   /* RustCrypto's fixslice32 */
    {4, false, true, true},   /* and fixslice64 */
    {8, true, true, false},   /* OpenSSL's bsaes */
};

/* Every slicing stores these rounds alike, from round 1 on. */
#define ROUNDS 9
/* Of those, at least two samples' worth is stored. */
#define SAMPLE 128

#define PAIRS 0x5555555555555555

static uint32_t column(const struct slicing *slicing, const uint8_t *first, int i)
{
    int round = i / 4, plane_size = 2 * slicing->copies;
    const uint8_t *planes = first + (round - 1) * 8 * plane_size;
    uint32_t word = 0;
    for (int row = 0; row < 4; row++) {
        int cell = 4 * row + (i + (slicing->fix_sliced ? round * row : 0)) % 4;
        int bit = slicing->copies * (slicing->backwards ? 15 - cell : cell);
        for (int plane = 0; plane < 8; plane++)
            word |= (planes[plane * plane_size + bit / 8] >> bit % 8 & 1u) << (8 * row + plane);
    }
    return slicing->constant ? word ^ AES_CONSTANT : word;
}

static bool decode(const struct slicing *slicing, const uint8_t *first, struct schedule *found)
{
    /* For every size of key, word 13 is the XOR of two earlier ones. */
    uint32_t sum = column(slicing, first, 13) ^ column(slicing, first, 12);
    for (int key_words = 4; key_words <= 8; key_words += 2) {
        if (sum != column(slicing, first, 13 - key_words))
            continue;
        uint32_t stored[4 * (ROUNDS + 1)] = {0}, words[AES_MAX_WORDS];
        for (size_t i = 4; i < COUNT(stored); i++)
            stored[i] = words[i] = column(slicing, first, i);
        aes_expand_from(words, 4, key_words);
        if (memcmp(words + 4, stored + 4, ROUNDS * AES_BLOCK) == 0) {
            found->key_size = 4 * key_words;
            memcpy(found->key, words, found->key_size);
            return true;
        }
    }
    return false;
}

/* Whether the bits come in pairs, and vary more than a mask's or a picture's. */
static bool looks_sliced(const uint8_t *sample)
{
    uint64_t first = load64(sample), any = 0, differences = 0;
    for (int at = 0; at < 32; at += 8) {
        any |= load64(sample + at) ^ load64(sample + at) >> 1;
        differences |= load64(sample + at) ^ first;
    }
    /* Nearly all memory, zeros too, ends here: at one branch that is easy to predict. */
    if (((any & PAIRS) != 0) | (differences == 0))
        return false;
    int dull = 0;
    for (int at = 0; at < SAMPLE; at += 8) {
        uint64_t word = load64(sample + at);
        dull += (uint32_t)word == word >> 32;
        if ((word ^ word >> 1) & PAIRS || dull > 8)
            return false;
    }
    return true;
}

/* Add a `struct schedule` for each whose round key 1 starts in the first `owned` bytes. Its `order`
 * is its slicing. */
void find_sliced(const uint8_t *data, size_t size, size_t owned, struct list *found)
{
    for (size_t sample = 0; sample < owned + SAMPLE && sample + SAMPLE <= size; sample += SAMPLE) {
        if (!looks_sliced(data + sample))
            continue;
        for (size_t at = sample ? sample - SAMPLE + 1 : 0; at <= sample && at < owned; at++) {
            for (size_t n = 0; n < COUNT(slicings); n++) {
                struct schedule schedule = {.position = at, .order = n};
                if (at + ROUNDS * AES_BLOCK * slicings[n].copies <= size &&
                    decode(&slicings[n], data + at, &schedule))
                    list_add(found, &schedule, sizeof schedule);
            }
        }
    }
}

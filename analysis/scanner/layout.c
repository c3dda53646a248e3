#include "layout.h"

struct shape shapes[(ORDERS + 2) * KEY_SIZES];

static bool in_middle_round(const struct shape *shape, int i)
{
    return i >= 4 && i < shape->words - 4;
}

static void make_shape(struct shape *shape, enum order order, int size, int stride)
{
    int key_words = 4 + 2 * size, words = aes_schedule_words(key_words);
    *shape = (struct shape){.key_words = key_words, .words = words, .order = order};
    shape->stride = stride;
    shape->size = stride * (words / 4 - 1) + AES_BLOCK;
    /* The word one key length back is in the row before, or for AES-256 in the one before that. */
    shape->distance = relation_distance[order][size] - (stride - AES_BLOCK) * (key_words / 4);
    for (int i = 0; i < words; i++) {
        int round = order & ORDER_ROUNDS_REVERSED ? words / 4 - 1 - i / 4 : i / 4;
        int column = order & ORDER_COLUMNS_REVERSED ? 3 - i % 4 : i % 4;
        shape->offset[i] = stride * round + 4 * column;
    }
    for (int i = key_words + 4; in_middle_round(shape, i); i++) {
        int here = shape->offset[i], before = shape->offset[i - 1];
        int low = here < before ? here : before;
        if (!aes_word_is_linear(i, key_words))
            shape->broken[shape->broken_count++] = i;
        else if (here + before == 2 * low + 4 &&
                 shape->offset[i - key_words] == low + shape->distance)
            shape->linear[shape->linear_count++] = low;
    }
}

__attribute__((constructor)) static void make_shapes(void)
{
    struct shape *next = shapes;
    for (int size = 0; size < KEY_SIZES; size++) {
        for (int order = 0; order < ORDERS; order++)
            make_shape(next++, order, size, AES_BLOCK);
        make_shape(next++, ORDER_FORWARD, size, 32);
        make_shape(next++, ORDER_FORWARD, size, MAX_STRIDE);
    }
}

/* One layout's reading of the stored bytes. */
struct reading {
    const struct shape *shape;
    bool decryption;
    uint32_t stored[AES_MAX_WORDS]; /* in the schedule's order, and unswapped */
    uint32_t plain[AES_MAX_WORDS];  /* and with InvMixColumns undone */
};

static bool is_mixed(const struct reading *reading, int i)
{
    return reading->decryption && in_middle_round(reading->shape, i);
}

static uint32_t plain_word(const struct reading *reading, int i, uint32_t stored)
{
    return is_mixed(reading, i) ? aes_mix_column(stored) : stored;
}

/* Take the words from `first` on as right, and see how far the rest is from what they give. */
static bool expands(const struct reading *reading, int first, struct schedule *found)
{
    const struct shape *shape = reading->shape;
    uint32_t words[AES_MAX_WORDS];
    memcpy(words, reading->plain, sizeof words);
    aes_expand_from(words, first, shape->key_words);
    int errors = 0, in_head = 0;
    for (int i = 0; i < shape->words; i++) {
        uint32_t expected = is_mixed(reading, i) ? aes_unmix_column(words[i]) : words[i];
        *(shape->offset[i] < AES_BLOCK ? &in_head : &errors) +=
            __builtin_popcount(expected ^ reading->stored[i]);
        if (errors > MAX_BIT_ERRORS)
            return false;
    }
    found->headless = in_head > MAX_BIT_ERRORS;
    found->bit_errors = found->headless ? errors : errors + in_head;
    if (found->bit_errors > MAX_BIT_ERRORS)
        return false;
    memcpy(found->key, words, 4 * shape->key_words);
    return true;
}

/* There are at least seven disjoint runs of a key's length, so one has no more than one error. */
static bool expands_after_one_flip(struct reading *reading, struct schedule *found)
{
    int key_words = reading->shape->key_words;
    for (int i = 0; i < reading->shape->words / key_words * key_words; i++) {
        for (int bit = 0; bit < 32; bit++) {
            reading->plain[i] = plain_word(reading, i, reading->stored[i] ^ 1u << bit);
            if (expands(reading, i - i % key_words, found))
                return true;
        }
        reading->plain[i] = plain_word(reading, i, reading->stored[i]);
    }
    return false;
}

static bool expands_as_it_is(const struct reading *reading, struct schedule *found)
{
    for (int first = 0; first + reading->shape->key_words <= reading->shape->words; first++)
        if (expands(reading, first, found))
            return true;
    return false;
}

/* Whether one S-box step is intact. Repair is too slow to try without that hint, and errors that
 * break every step leave a run with no error. */
static bool shows_sbox(const struct reading *reading)
{
    const struct shape *shape = reading->shape;
    const uint32_t *word = reading->plain;
    for (int i = shape->key_words; i < shape->words; i++)
        if (!aes_word_is_linear(i, shape->key_words) &&
            (word[i] ^ word[i - shape->key_words]) == aes_step(word[i - 1], i, shape->key_words))
            return true;
    return false;
}

bool layout_decode(const struct shape *shape, const uint8_t *stored, bool repair,
                   struct schedule *found)
{
    *found = (struct schedule){.key_size = 4 * shape->key_words, .order = shape->order};
    found->in_rows = shape->stride > AES_BLOCK;
    for (int layout = 0; layout < 4; layout++) {
        found->swapped = layout & 1;
        found->decryption = layout >> 1;
        struct reading reading = {.shape = shape, .decryption = found->decryption};
        for (int i = 0; i < shape->words; i++) {
            uint32_t word = load32(stored + shape->offset[i]);
            reading.stored[i] = found->swapped ? __builtin_bswap32(word) : word;
            reading.plain[i] = plain_word(&reading, i, reading.stored[i]);
        }
        if (repair ? shows_sbox(&reading) && expands_after_one_flip(&reading, found)
                   : expands_as_it_is(&reading, found))
            return true;
    }
    return false;
}

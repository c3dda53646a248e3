/* Find a bare factor of a known RSA modulus. */
#include "scanner.h"

#define MAX_LIMBS (16384 / 2 / 64 + 2)

struct modulus {
    uint64_t limbs[MAX_LIMBS]; /* its low ones */
    uint32_t factor_size;      /* in bytes */
    uint32_t least_top;        /* bounds on a factor's top 16 bits */
    uint32_t most_top;
    uint32_t lost_size; /* how much of one end of a factor may be overwritten */
};

enum damage {
    INTACT,
    START_LOST,
    END_LOST
};

struct factor {
    uint64_t position;
    bool big_endian;
    uint8_t word_size; /* the bytes of each word this long are reversed as well */
    uint8_t damage;
};

/* Divide from the low end (Hensel). If the division is exact, the quotient ends in time; if not,
 * the limb after its end is as good as random. */
static bool divides(const uint64_t *factor, const struct modulus *modulus, int limbs)
{
    uint64_t inverse = 3 * factor[0] ^ 2;
    for (int right_bits = 5; right_bits < 64; right_bits *= 2)
        inverse *= 2 - factor[0] * inverse;
    uint64_t quotient[MAX_LIMBS];
    unsigned __int128 sum = 0;
    for (int k = 0;; k++) {
        uint64_t overflow = 0;
        for (int i = 0; i < k; i++)
            overflow +=
                __builtin_add_overflow(sum, (unsigned __int128)quotient[i] * factor[k - i], &sum);
        if (k == limbs)
            return (uint64_t)sum == modulus->limbs[k];
        quotient[k] = (modulus->limbs[k] - (uint64_t)sum) * inverse;
        overflow += __builtin_add_overflow(sum, (unsigned __int128)quotient[k] * factor[0], &sum);
        sum = sum >> 64 | (unsigned __int128)overflow << 64;
    }
}

static bool is_factor(const uint8_t *at, bool big_endian, const struct modulus *modulus)
{
    int size = modulus->factor_size, limbs = (size + 7) / 8;
    uint64_t factor[MAX_LIMBS];
    for (int i = 0; i < limbs; i++)
        factor[i] =
            big_endian ? __builtin_bswap64(load64(at + size - 8 * i - 8)) : load64(at + 8 * i);
    factor[limbs - 1] &= ~0ull >> (64 * limbs - 8 * size);
    factor[limbs] = 0;
    /* 2^64 is 1 modulo each of these primes, so the limbs' sum rules out half of all numbers. */
    unsigned __int128 sum = 0;
    for (int i = 0; i < limbs; i++)
        sum += factor[i];
    uint64_t folded = (uint64_t)(sum >> 32) + (uint32_t)sum;
    if (folded % 3 == 0 || folded % 5 == 0 || folded % 17 == 0 || folded % 257 == 0)
        return false;
    return divides(factor, modulus, limbs);
}

/* Cheap signs of a prime of the right size, for the 64 positions from `at` on. */
static uint64_t plausible(const uint8_t *at, bool big_endian, const struct modulus *modulus)
{
    int last = modulus->factor_size - 1;
    const uint8_t *low = big_endian ? at + last : at, *top = big_endian ? at : at + last;
    const uint8_t *second = big_endian ? top + 1 : top - 1;
    uint16_t least = modulus->least_top, span = modulus->most_top - least;
    uint8_t passes[64];
    for (int i = 0; i < 64; i++)
        passes[i] = low[i] & ((uint16_t)((top[i] << 8 | second[i]) - least) <= span);
    uint64_t bits = 0;
    for (int i = 0; i < 64; i += 8)
        bits |= load64(passes + i) * 0x0102040810204080 >> 56 << i;
    return bits;
}

/* A pointer, a small number, or what a wipe or an allocator's poison leaves. */
static bool is_overwritten(uint64_t word)
{
    return (uint16_t)((word >> 48) + 1) <= 1 || (uint32_t)word == word >> 32;
}

/* Two thirds of 96 random bytes differ, but for one time in a million. Code and text have fewer. */
static bool looks_random(const uint8_t *at, size_t size)
{
    for (size_t i = 0; i + 8 <= size; i += 8)
        if (load32(at + i) == 0 || load32(at + i + 4) == 0)
            return false;
    bool seen[256] = {false};
    size_t distinct = 0, count = smaller(size, 96);
    for (size_t i = 0; i < count; i++) {
        distinct += !seen[at[i]];
        seen[at[i]] = true;
    }
    return 3 * distinct >= 2 * count;
}

static enum damage damage_at(const uint8_t *at, const struct modulus *modulus)
{
    size_t size = modulus->factor_size, kept = size - modulus->lost_size;
    if (is_overwritten(load64(at)) && looks_random(at + modulus->lost_size, kept))
        return START_LOST;
    return is_overwritten(load64(at + size - 8)) && looks_random(at, kept) ? END_LOST : INTACT;
}

/* Try an array of words, which is aligned. The rest of a damaged factor is only a candidate. */
static void try_words(const uint8_t *data, struct factor factor, const struct modulus *modulus,
                      struct list *found)
{
    const uint8_t *at = data + factor.position;
    size_t size = modulus->factor_size, swap = factor.word_size - 1;
    size_t low = factor.big_endian ? size - 1 : 0, top = size - 1 - low;
    if (size & swap)
        return;
    bool odd = at[low ^ swap] & 1;
    uint32_t leading = at[top ^ swap] << 8 | at[top ? (top - 1) ^ swap : 1 ^ swap];
    bool in_range = leading >= modulus->least_top && leading <= modulus->most_top;
    if (factor.damage) {
        if (factor.big_endian == (factor.damage == START_LOST) ? odd : in_range)
            list_add(found, &factor, sizeof factor);
    } else if (swap && odd && in_range) {
        /* is_factor reads whole limbs, so up to one beyond each end. */
        uint64_t room[MAX_LIMBS + 2] = {0};
        uint8_t *unswapped = (uint8_t *)(room + 1);
        for (size_t i = 0; i < size; i += 4)
            memcpy(unswapped + i, &(uint32_t){__builtin_bswap32(load32(at + (i ^ (swap & 4))))}, 4);
        if (is_factor(unswapped, factor.big_endian, modulus))
            list_add(found, &factor, sizeof factor);
    }
}

/* Filler, such as a run of 0xff, is no prime. */
static bool is_filler(const uint8_t *at)
{
    return load64(at + 8) == load64(at + 16);
}

/* Add a `struct factor` for each that starts in the first `owned` bytes, which lie at `address`. */
void find_factors(const uint8_t *data, size_t size, size_t owned, uint64_t address,
                  const struct modulus *modulus, struct list *found)
{
    size_t end = size < modulus->factor_size ? 0 : smaller(owned, size - modulus->factor_size + 1);
    for (size_t line = 0; line < end; line += 64) {
        for (int big_endian = 0; big_endian < 2; big_endian++) {
            uint64_t bits = plausible(data + line, big_endian, modulus);
            for (; bits; bits &= bits - 1) {
                struct factor factor = {line + __builtin_ctzll(bits), big_endian, 1, INTACT};
                const uint8_t *at = data + factor.position;
                if (factor.position < end && !is_filler(at) && is_factor(at, big_endian, modulus))
                    list_add(found, &factor, sizeof factor);
            }
        }
    }
    static const uint8_t word_sizes[] = {1, 4, 8};
    for (size_t at = -address % 4; at < end; at += 4) {
        if (is_filler(data + at + modulus->factor_size / 2 - 16))
            continue;
        enum damage damage = damage_at(data + at, modulus);
        for (size_t i = !damage; i < COUNT(word_sizes); i++)
            for (int big_endian = 0; big_endian < 2; big_endian++)
                try_words(data, (struct factor){at, big_endian, word_sizes[i], damage}, modulus,
                          found);
    }
}

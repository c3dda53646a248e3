/* A hash's state after its first block, which is what HMAC keeps in place of its key. No library
 * gives that out. MD5 is RFC 1321; the others are FIPS 180-4. The state is in native words. */
#include <math.h>

#include "scanner.h"

static uint64_t rotate(uint64_t word, int right, int bits)
{
    return (word >> right | word << (bits - right)) & ~0ull >> (64 - bits);
}

static void md5(uint32_t *state, const uint8_t *block)
{
    static const uint8_t left[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    for (int i = 0; i < 64; i++) {
        uint32_t mixed[4] = {(b & c) | (~b & d), (b & d) | (c & ~d), b ^ c ^ d, c ^ (b | ~d)};
        int word[4] = {i, 5 * i + 1, 3 * i + 5, 7 * i};
        uint32_t sum = a + mixed[i / 16] + (uint32_t)ldexp(fabs(sin(i + 1)), 32) +
                       load32(block + 4 * (word[i / 16] % 16));
        a = d, d = c, c = b;
        b += rotate(sum, 32 - left[i / 16][i % 4], 32);
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d;
}

static void sha1(uint32_t *state, const uint8_t *block)
{
    static const uint32_t constant[4] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
    uint32_t w[80], a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (int i = 0; i < 80; i++) {
        w[i] = i < 16 ? __builtin_bswap32(load32(block + 4 * i))
                      : rotate(w[i - 3] ^ w[i - 8] ^ w[i - 14] ^ w[i - 16], 31, 32);
        uint32_t mixed[4] = {(b & c) | (~b & d), b ^ c ^ d, (b & c) | (d & (b | c)), b ^ c ^ d};
        uint32_t sum = rotate(a, 27, 32) + mixed[i / 20] + e + constant[i / 20] + w[i];
        e = d, d = c, c = rotate(b, 2, 32), b = a, a = sum;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e;
}

/* SHA-2's constants are the first 64 bits after the point of the square and cube roots of the
 * primes. One step of Newton's method takes a long double's root to twice its precision. */
static uint64_t square_roots[16], cube_roots[80];

static uint64_t fraction(__float128 root)
{
    return (root - (int)root) * 0x1p64;
}

__attribute__((constructor)) static void make_roots(void)
{
    for (int n = 2, count = 0; count < 80; n++) {
        int divisor = 2;
        while (n % divisor)
            divisor++;
        if (divisor < n)
            continue;
        __float128 square = sqrtl(n), cube = cbrtl(n);
        if (count < 16)
            square_roots[count] = fraction((square + n / square) / 2);
        cube_roots[count++] = fraction((2 * cube + n / (cube * cube)) / 3);
    }
}

/* The rotations of FIPS 180-4, 4.1.2 and 4.1.3: two capital sigmas, and two small ones. */
static const uint8_t sigmas[2][4][3] = {
    {{2, 13, 22}, {6, 11, 25}, {7, 18, 3}, {17, 19, 10}},
    {{28, 34, 39}, {14, 18, 41}, {1, 8, 7}, {19, 61, 6}},
};

static uint64_t sigma(int which, uint64_t word, int bits)
{
    const uint8_t *by = sigmas[bits / 64][which];
    word &= ~0ull >> (64 - bits);
    return rotate(word, by[0], bits) ^ rotate(word, by[1], bits) ^
           (which < 2 ? rotate(word, by[2], bits) : word >> by[2]);
}

/* Words of 32 bits carry rubbish above them, which `sigma` and the last copy drop. */
static void sha2(uint8_t *out, const uint8_t *block, int bits, bool truncated)
{
    uint64_t start[8], v[8], w[80];
    for (int i = 0; i < 8; i++)
        v[i] = start[i] = truncated ? square_roots[8 + i] : square_roots[i] >> (64 - bits);
    for (int i = 0; i < (bits == 64 ? 80 : 64); i++) {
        if (i >= 16)
            w[i] = w[i - 16] + sigma(2, w[i - 15], bits) + w[i - 7] + sigma(3, w[i - 2], bits);
        else if (bits == 64)
            w[i] = __builtin_bswap64(load64(block + 8 * i));
        else
            w[i] = __builtin_bswap32(load32(block + 4 * i));
        uint64_t first = v[7] + sigma(1, v[4], bits) + ((v[4] & v[5]) | (~v[4] & v[6])) +
                         (cube_roots[i] >> (64 - bits)) + w[i];
        uint64_t second = sigma(0, v[0], bits) + ((v[0] & v[1]) | (v[2] & (v[0] | v[1])));
        memmove(v + 1, v, 7 * sizeof *v);
        v[4] += first;
        v[0] = first + second;
    }
    for (int i = 0; i < 8; i++)
        memcpy(out + i * bits / 8, &(uint64_t){start[i] + v[i]}, bits / 8);
}

/* As in derived.py. */
enum hash {
    MD5,
    SHA1,
    SHA224,
    SHA256,
    SHA384,
    SHA512
};

/* Writes 64 bytes at most, and returns the size. */
size_t midstate(enum hash hash, const uint8_t *block, uint8_t *out)
{
    if (hash >= SHA224) {
        int bits = hash >= SHA384 ? 64 : 32;
        sha2(out, block, bits, hash == SHA224 || hash == SHA384);
        return bits;
    }
    uint32_t state[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    (hash == MD5 ? md5 : sha1)(state, block);
    memcpy(out, state, sizeof state);
    return hash == MD5 ? 16 : 20;
}

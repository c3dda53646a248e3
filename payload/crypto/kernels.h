/*
 * The assembly under the modes. A kernel takes one or more whole blocks or batches, at any
 * alignment; padding, tails and lengths stay in C. Each clears the vector registers.
 */
#ifndef CRYPTO_KERNELS_H
#define CRYPTO_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#include "payload/crypto/layout.h"

union block {
    _Alignas(AES_BLOCK) uint8_t bytes[AES_BLOCK];
    uint32_t words[4];
    uint64_t halves[2];
};

struct aes_schedule {
    union block keys[AES_MAX_KEYS];
    size_t last_key; /* its offset in bytes */
};

/* Two of AEGIS-128X2's words, each with both lanes. Row i of the state is S[i] and S[i + 4]. */
struct aegis_row {
    _Alignas(MAX_VECTOR) union block lanes[2][2];
};

struct aegis_state {
    struct aegis_row rows[4];
};

struct ghash {
    /* For each block of a batch, the power of the key that multiplies it. */
    _Alignas(MAX_VECTOR) union block powers[MAX_BATCH / AES_BLOCK];
    /* The XOR of each power's halves. Two vectors of powers share one: even low, odd high. */
    union block folded[MAX_BATCH / AES_BLOCK / 2];
    union block sum; /* byte-reversed */
};

_Static_assert(sizeof(struct aegis_row) == AEGIS_BLOCK, "layout.h");
_Static_assert(offsetof(struct aes_schedule, last_key) == AES_LAST_KEY_AT, "layout.h");
_Static_assert(offsetof(struct ghash, folded) == GHASH_FOLDED_AT, "layout.h");
_Static_assert(offsetof(struct ghash, sum) == GHASH_SUM_AT, "layout.h");

/* Updates `count` times with one message, first adding `context` to the last row each time. */
typedef void aegis_mix_kernel(struct aegis_state *state, const struct aegis_row *message,
                              size_t count, const struct aegis_row *context);
typedef void aegis_kernel(struct aegis_state *state, void *data, size_t blocks);

/* `start` is the IV or the first counter block, whose last 32 bits count. It is not advanced. */
typedef void aes_kernel(const struct aes_schedule *schedule, const union block *start, void *data,
                        size_t batches);

/* CBC in a batch's worth of chains at once, each after its own IV. Only `count` are written. */
typedef void chains_kernel(const struct aes_schedule *schedule, const union block *ivs,
                           uint8_t *const *chains, size_t blocks, size_t count);

typedef void ghash_kernel(struct ghash *ghash, const void *batch);

/* CTR over `data` while hashing as much at `hashed`; each batch is hashed before it is written. */
typedef void ctr_ghash_kernel(const struct aes_schedule *schedule, const union block *start,
                              void *data, size_t batches, struct ghash *ghash, const void *hashed);

struct kernels {
    size_t batch; /* in bytes */
    aegis_mix_kernel *aegis_mix;
    aegis_kernel *aegis_encrypt;
    aegis_kernel *aegis_decrypt;
    aes_kernel *ctr;
    aes_kernel *cbc_decrypt;
    chains_kernel *cbc_encrypt_chains;
    ghash_kernel *ghash;
    ctr_ghash_kernel *ctr_ghash;
};

/* From serial.S. */
void aes_expand_key(struct aes_schedule *schedule, const uint8_t *key, size_t key_size);
void aes_invert_schedule(struct aes_schedule *inverse, const struct aes_schedule *schedule);
void cbc_encrypt(const struct aes_schedule *schedule, const union block *iv, void *data,
                 size_t blocks);
void polyval_multiply(union block *product, const union block *a, const union block *b);

#endif

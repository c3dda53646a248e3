/* The modes with a caller's own nonce and any length, as their standards' test vectors need. */
#ifndef CRYPTO_MODES_H
#define CRYPTO_MODES_H

#include "payload/crypto/cipher.h"
#include "payload/crypto/kernels.h"

/* One job, done in place. */
struct message {
    /* AEGIS's nonce, CBC's IV or CTR's first counter block. GCM takes the first 96 bits. */
    union block nonce;
    union block tag; /* computed in both directions; left alone by CTR and CBC */
    const uint8_t *key;
    uint8_t *data;
    size_t size;               /* for CBC, whole blocks */
    const uint8_t *associated; /* GCM only */
    size_t associated_size;
    bool decrypt;
};

typedef void mode(const struct cipher *cipher, struct message *message);

mode aegis_crypt, ctr_crypt, cbc_crypt, gcm_crypt;

/* CBC whose IV is the encrypted nonce, and so is unpredictable: SP 800-38A, appendix C. */
mode cbc_crypt_with_nonce;

/* `seal_adjacent` of cipher.h. */
void cbc_seal_adjacent(const struct cipher *cipher, const uint8_t *key, uint64_t address,
                       uint8_t *data, size_t size, size_t count);

/* The address fills the nonce's first half. CTR and GCM count in the second, so never meet it. */
static inline union block chunk_nonce(uint64_t address)
{
    return (union block){.halves = {address, 0}};
}

/* CTR over any length. The counter wraps at 32 bits, as in GCM. */
void ctr_xor(const struct kernels *kernels, const struct aes_schedule *schedule,
             union block counter, uint8_t *data, size_t size);

static inline union block counter_after(union block counter, size_t bytes)
{
    counter.words[3] = __builtin_bswap32(__builtin_bswap32(counter.words[3]) + bytes / AES_BLOCK);
    return counter;
}

static inline union block block_load(const uint8_t *bytes)
{
    union block block;
    __builtin_memcpy(&block, bytes, sizeof block);
    return block;
}

static inline union block block_xor(union block a, union block b)
{
    return (union block){.halves = {a.halves[0] ^ b.halves[0], a.halves[1] ^ b.halves[1]}};
}

/* String instructions, because there is no libc to call. */
static inline void bytes_copy(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline void bytes_zero(void *to, size_t size)
{
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(0) : "memory");
}

#endif

/* AES-CBC: SP 800-38A, 6.2. Encryption can use more than one block only from several chunks. */
#include "payload/crypto/modes.h"

static void decrypt(const struct kernels *kernels, const struct aes_schedule *schedule,
                    const union block *iv, uint8_t *data, size_t size)
{
    size_t tail = size % kernels->batch, whole = size - tail;
    struct aes_schedule inverse;

    aes_invert_schedule(&inverse, schedule);
    /* The tail goes first, while the block before it is still ciphertext. */
    if (tail) {
        union block previous = whole ? block_load(data + whole - AES_BLOCK) : *iv;
        uint8_t padded[MAX_BATCH];

        bytes_copy(padded, data + whole, tail);
        kernels->cbc_decrypt(&inverse, &previous, padded, 1);
        bytes_copy(data + whole, padded, tail);
    }
    if (whole)
        kernels->cbc_decrypt(&inverse, iv, data, whole / kernels->batch);
}

/* Returns the block that the next would be chained to. */
static union block encrypt(const struct aes_schedule *schedule, union block iv, uint8_t *data,
                           size_t size)
{
    if (size < AES_BLOCK)
        return iv;
    cbc_encrypt(schedule, &iv, data, size / AES_BLOCK);
    return block_load(data + size - AES_BLOCK);
}

static union block iv_of(const struct aes_schedule *schedule, union block nonce)
{
    union block iv = {0};

    cbc_encrypt(schedule, &nonce, &iv, 1);
    return iv;
}

static void run(const struct kernels *kernels, const struct aes_schedule *schedule, union block iv,
                struct message *message)
{
    if (message->decrypt)
        decrypt(kernels, schedule, &iv, message->data, message->size);
    else
        encrypt(schedule, iv, message->data, message->size);
}

void cbc_crypt(const struct cipher *cipher, struct message *message)
{
    struct aes_schedule schedule;

    aes_expand_key(&schedule, message->key, cipher->key_size);
    run(cipher->kernels, &schedule, message->nonce, message);
}

void cbc_crypt_with_nonce(const struct cipher *cipher, struct message *message)
{
    struct aes_schedule schedule;

    aes_expand_key(&schedule, message->key, cipher->key_size);
    run(cipher->kernels, &schedule, iv_of(&schedule, message->nonce), message);
}

/*
 * Chunks lie a power of two apart, so chains in step would all compete for one set of the cache.
 * Each therefore gets a head start of one line more than the last, and ends on its own.
 */
void cbc_seal_adjacent(const struct cipher *cipher, const uint8_t *key, uint64_t address,
                       uint8_t *data, size_t size, size_t count)
{
    size_t lead = size > count * CACHE_LINE ? CACHE_LINE : 0, shared = size - (count - 1) * lead;
    union block ivs[MAX_BATCH / AES_BLOCK];
    uint8_t *chains[MAX_BATCH / AES_BLOCK];
    struct aes_schedule schedule;

    aes_expand_key(&schedule, key, cipher->key_size);
    for (size_t i = 0; i < count; i++) {
        union block iv = iv_of(&schedule, chunk_nonce(address + i * size));

        ivs[i] = encrypt(&schedule, iv, data + i * size, i * lead);
        chains[i] = data + i * (size + lead);
    }
    for (size_t i = count; i < cipher->most_adjacent; i++) {
        ivs[i] = ivs[0];
        chains[i] = data;
    }
    cipher->kernels->cbc_encrypt_chains(&schedule, ivs, chains, shared / AES_BLOCK, count);
    for (size_t i = 0; i < count; i++) {
        uint8_t *rest = chains[i] + shared;

        encrypt(&schedule, block_load(rest - AES_BLOCK), rest, (count - 1 - i) * lead);
    }
}

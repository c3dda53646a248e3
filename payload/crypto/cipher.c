/* The table of every cipher on every instruction set, and how a chunk becomes a message. */
#include "payload/crypto/cpu.h"
#include "payload/crypto/modes.h"

static union block crypt_chunk(const struct cipher *cipher, const uint8_t *key, uint64_t address,
                               void *data, size_t size, bool decrypt)
{
    struct message message = {
        .nonce = chunk_nonce(address), .key = key, .data = data, .size = size, .decrypt = decrypt};

    cipher->mode(cipher, &message);
    return message.tag;
}

__attribute__((noinline)) static void seal(const uint8_t *key, uint64_t address, void *data,
                                           size_t size, uint8_t *tag, const struct cipher *cipher)
{
    union block computed = crypt_chunk(cipher, key, address, data, size, false);

    __builtin_memcpy(tag, &computed, CIPHER_TAG_SIZE);
}

__attribute__((noinline)) static bool unseal(const uint8_t *key, uint64_t address, void *data,
                                             size_t size, const uint8_t *tag,
                                             const struct cipher *cipher)
{
    union block computed = crypt_chunk(cipher, key, address, data, size, true);

    if (!cipher->authenticated)
        return true;

    union block difference = block_xor(computed, block_load(tag));

    /* The only branch on secret data, and its outcome is the result. */
    if ((difference.halves[0] | difference.halves[1]) == 0)
        return true;
    bytes_zero(data, size);
    return false;
}

/* X(variant, id, name, key size, authenticated, mode, whether it chains blocks) */
#define EACH_CIPHER(X, variant)                                                                    \
    X(variant, AEGIS_128X2, "aegis-128x2", 16, true, aegis_crypt, 0)                               \
    X(variant, AES_128_CTR, "aes-128-ctr", 16, false, ctr_crypt, 0)                                \
    X(variant, AES_256_CTR, "aes-256-ctr", 32, false, ctr_crypt, 0)                                \
    X(variant, AES_128_CBC, "aes-128-cbc", 16, false, cbc_crypt_with_nonce, 1)                     \
    X(variant, AES_256_CBC, "aes-256-cbc", 32, false, cbc_crypt_with_nonce, 1)                     \
    X(variant, AES_128_GCM, "aes-128-gcm", 16, true, gcm_crypt, 0)                                 \
    X(variant, AES_256_GCM, "aes-256-gcm", 32, true, gcm_crypt, 0)

#define ENTRY_POINTS(variant, id, ...)                                                             \
    static void seal_##id##_##variant(const uint8_t *key, uint64_t address, void *data,            \
                                      size_t size, uint8_t tag[CIPHER_TAG_SIZE])                   \
    {                                                                                              \
        seal(key, address, data, size, tag, &ciphers_##variant[CIPHER_##id]);                      \
    }                                                                                              \
    static bool unseal_##id##_##variant(const uint8_t *key, uint64_t address, void *data,          \
                                        size_t size, const uint8_t tag[CIPHER_TAG_SIZE])           \
    {                                                                                              \
        return unseal(key, address, data, size, tag, &ciphers_##variant[CIPHER_##id]);             \
    }

#define ENTRY(variant, id_, name_, key_size_, authenticated_, mode_, chained)                      \
    [CIPHER_##id_] = {.id = CIPHER_##id_,                                                          \
                      .name = name_,                                                               \
                      .isa = isa_##variant,                                                        \
                      .key_size = key_size_,                                                       \
                      .authenticated = authenticated_,                                             \
                      .seal = seal_##id_##_##variant,                                              \
                      .unseal = unseal_##id_##_##variant,                                          \
                      .seal_adjacent = chained ? cbc_seal_adjacent : NULL,                         \
                      .most_adjacent = chained ? batch_##variant / AES_BLOCK : 1,                  \
                      .mode = mode_,                                                               \
                      .kernels = &kernels_##variant},

/* Everything over the kernels of <variant>.S. */
#define VARIANT(variant, name, vector_size)                                                        \
    aegis_mix_kernel aegis_mix_##variant;                                                          \
    aegis_kernel aegis_encrypt_##variant, aegis_decrypt_##variant;                                 \
    aes_kernel ctr_##variant, cbc_decrypt_##variant;                                               \
    chains_kernel cbc_encrypt_chains_##variant;                                                    \
    ghash_kernel ghash_##variant;                                                                  \
    ctr_ghash_kernel ctr_ghash_##variant;                                                          \
    enum {                                                                                         \
        batch_##variant = BATCH_VECTORS * vector_size                                              \
    };                                                                                             \
    static const struct kernels kernels_##variant = {.batch = batch_##variant,                     \
                                                     .aegis_mix = aegis_mix_##variant,             \
                                                     .aegis_encrypt = aegis_encrypt_##variant,     \
                                                     .aegis_decrypt = aegis_decrypt_##variant,     \
                                                     .ctr = ctr_##variant,                         \
                                                     .cbc_decrypt = cbc_decrypt_##variant,         \
                                                     .cbc_encrypt_chains =                         \
                                                         cbc_encrypt_chains_##variant,             \
                                                     .ghash = ghash_##variant,                     \
                                                     .ctr_ghash = ctr_ghash_##variant};            \
    static const char isa_##variant[] = name;                                                      \
    static const struct cipher ciphers_##variant[CIPHER_COUNT];                                    \
    EACH_CIPHER(ENTRY_POINTS, variant)                                                             \
    static const struct cipher ciphers_##variant[CIPHER_COUNT] = {EACH_CIPHER(ENTRY, variant)}

VARIANT(aesni, "aes-ni", 16);
VARIANT(vaes256, "vaes-256", 32);
VARIANT(vaes512, "vaes-512", 64);

static const struct cipher *const variants[CIPHER_ISA_COUNT] = {
    [CIPHER_ISA_AESNI] = ciphers_aesni,
    [CIPHER_ISA_VAES256] = ciphers_vaes256,
    [CIPHER_ISA_VAES512] = ciphers_vaes512,
};

const struct cipher *cipher_variant(enum cipher_id id, enum cipher_isa isa)
{
    if ((unsigned)id >= CIPHER_COUNT || (unsigned)isa >= CIPHER_ISA_COUNT)
        return NULL;

    const struct cipher *cipher = &variants[isa][id];

    return cpu_can_run(isa, cipher->mode == gcm_crypt) ? cipher : NULL;
}

const struct cipher *cipher_select(enum cipher_id id)
{
    const struct cipher *cipher = NULL;

    for (int isa = CIPHER_ISA_COUNT - 1; isa >= 0 && !cipher; isa--)
        cipher = cipher_variant(id, isa);
    return cipher;
}

/* A round trip cannot see a CPU or emulator that computes AES wrongly; a known answer can. */
#include "payload/crypto/modes.h"

/* Two of the widest batches, so that GCM's woven loop runs in both directions. */
#define TEST_SIZE    (2 * MAX_BATCH)
#define TEST_ADDRESS 0x123456789000
#define TEST_PERIOD  251 /* a prime, so that no two lanes hold the same bytes */

#define FNV_OFFSET_BASIS 0xcbf29ce484222325
#define FNV_PRIME        0x100000001b3

/* FNV-1a of the ciphertext and tag, as libaegis and OpenSSL compute them. */
static const uint64_t known_answers[CIPHER_COUNT] = {
    [CIPHER_AEGIS_128X2] = 0x7dd075a21641a9ff, [CIPHER_AES_128_CTR] = 0x5d5a508ca1c09b24,
    [CIPHER_AES_256_CTR] = 0xc73cd8782b07c73a, [CIPHER_AES_128_CBC] = 0xd3ff9f0f6c75db91,
    [CIPHER_AES_256_CBC] = 0xd2147a72b3a3cacd, [CIPHER_AES_128_GCM] = 0x1ee46bf5a3ddf73e,
    [CIPHER_AES_256_GCM] = 0x55f61e76738c3f1b,
};

static uint64_t fnv1a(const uint8_t *bytes, size_t size)
{
    uint64_t hash = FNV_OFFSET_BASIS;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * FNV_PRIME;
    return hash;
}

static void fill(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = i % TEST_PERIOD;
}

static bool is_filled(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] != i % TEST_PERIOD)
            return false;
    }
    return true;
}

/* Chunks that were sealed side by side must open one by one, as the known answer did. */
static bool seals_adjacent(const struct cipher *cipher, const uint8_t *key, uint8_t *data)
{
    size_t size = TEST_SIZE / cipher->most_adjacent;

    cipher->seal_adjacent(cipher, key, TEST_ADDRESS, data, size, cipher->most_adjacent);
    for (size_t at = 0; at < TEST_SIZE; at += size)
        cipher->unseal(key, TEST_ADDRESS + at, data + at, size, data + TEST_SIZE);
    return is_filled(data, TEST_SIZE);
}

bool cipher_self_test(const struct cipher *cipher)
{
    uint8_t key[CIPHER_MAX_KEY_SIZE], data[TEST_SIZE + CIPHER_TAG_SIZE];
    uint8_t *tag = data + TEST_SIZE;

    fill(key, sizeof key);
    fill(data, sizeof data);
    cipher->seal(key, TEST_ADDRESS, data, TEST_SIZE, tag);
    if (fnv1a(data, sizeof data) != known_answers[cipher->id])
        return false;

    if (!cipher->unseal(key, TEST_ADDRESS, data, TEST_SIZE, tag) || !is_filled(data, TEST_SIZE))
        return false;
    if (cipher->seal_adjacent && !seals_adjacent(cipher, key, data))
        return false;

    /* The plaintext is no ciphertext for this tag. */
    return !cipher->authenticated || !cipher->unseal(key, TEST_ADDRESS, data, TEST_SIZE, tag);
}

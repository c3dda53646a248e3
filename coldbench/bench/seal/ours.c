/* The payload's ciphers; the choice is a `struct cipher`. Each chunk pays for its key set-up. */
#include <stdlib.h>
#include <string.h>

#include "contender.h"

contender_open ours_open;
contender_crypt ours_crypt;
contender_seal_adjacent ours_seal_adjacent;
contender_close ours_close;

struct ours {
    const struct cipher *cipher;
    uint8_t key[CIPHER_MAX_KEY_SIZE];
};

void *ours_open(const void *choice, const uint8_t key[CIPHER_MAX_KEY_SIZE])
{
    struct ours *ours = malloc(sizeof *ours);

    if (ours) {
        ours->cipher = choice;
        memcpy(ours->key, key, sizeof ours->key);
    }
    return ours;
}

bool ours_crypt(void *context, bool unseal, uint64_t address, uint8_t *data, size_t size,
                uint8_t tag[CIPHER_TAG_SIZE])
{
    const struct ours *ours = context;

    if (unseal)
        return ours->cipher->unseal(ours->key, address, data, size, tag);
    ours->cipher->seal(ours->key, address, data, size, tag);
    return true;
}

void ours_seal_adjacent(void *context, uint64_t address, uint8_t *data, size_t size, size_t count)
{
    const struct ours *ours = context;

    ours->cipher->seal_adjacent(ours->cipher, ours->key, address, data, size, count);
}

void ours_close(void *context)
{
    free(context);
}

/* volume.h with TRESOR's cipher. Interrupts are never on, so every call is atomic. */
#include "payload/tresor/tresor.h"

#include "firmware/lib/string.h"
#include "payload/bare/volume.h"

#define AES_128 0
#define AES_256 2

static uint8_t wrapped[TRESOR_WRAPPED_SIZE];
static bool is_wrapped;

/* The register key, and then a wrapped AES-256 pair if the volume has one. */
bool volume_open(const uint8_t *key, size_t size)
{
    is_wrapped = size == TRESOR_KEY_SIZE + sizeof wrapped;
    if (!is_wrapped && size != TRESOR_KEY_SIZE)
        return false;
    tresor_set_key(key);
    memcpy(wrapped, key + TRESOR_KEY_SIZE, size - TRESOR_KEY_SIZE);
    return true;
}

void volume_crypt(bool decrypt, uint64_t number, uint8_t sector[SECTOR_SIZE])
{
    tresor_function *run = tresor_aesni.run[TRESOR_XTS][decrypt][is_wrapped ? AES_256 : AES_128];
    uint64_t iv[2] = {number};

    run(is_wrapped ? wrapped : NULL, (uint8_t *)iv, sector, sector, SECTOR_SIZE / TRESOR_BLOCK, 0);
}

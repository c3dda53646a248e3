#include <assert.h>
#include <sodium.h>

#include "holder.h"

static struct {
    crypto_aead_aes256gcm_state gcm;
    crypto_auth_hmacsha512_state mac;
    uint8_t public[32], signing[64];
} contexts;

void hold(void)
{
    assert(sodium_init() == 0);
    assert(!crypto_aead_aes256gcm_beforenm(&contexts.gcm, next_key(32)));
    assert(!crypto_auth_hmacsha512_init(&contexts.mac, next_key(32), 32));
    assert(!crypto_sign_seed_keypair(contexts.public, contexts.signing, next_key(32)));
}

void release(void)
{
    sodium_memzero(&contexts, sizeof contexts);
}

#include <nettle/aes.h>
#include <nettle/chacha.h>
#include <nettle/hmac.h>
#include <string.h>

#include "holder.h"

static struct {
    struct aes128_ctx encrypt;
    struct aes256_ctx decrypt;
    struct hmac_sha1_ctx mac;
    struct chacha_ctx chacha;
} contexts;

void hold(void)
{
    aes128_set_encrypt_key(&contexts.encrypt, next_key(16));
    aes256_set_decrypt_key(&contexts.decrypt, next_key(32));
    hmac_sha1_set_key(&contexts.mac, 32, next_key(32));
    chacha_set_key(&contexts.chacha, next_key(32));
}

void release(void)
{
    explicit_bzero(&contexts, sizeof contexts);
}

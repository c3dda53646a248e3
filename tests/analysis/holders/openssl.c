#define OPENSSL_SUPPRESS_DEPRECATED
#include <assert.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "holder.h"

static const char *const names[] = {"aes-128-cbc", "aes-192-cbc", "aes-256-cbc", "aes-256-gcm",
                                    "aes-256-xts"};
static EVP_CIPHER_CTX *contexts[10];
static HMAC_CTX *macs[2];

void hold(void)
{
    for (int i = 0, size; i < 10; i++) {
        const EVP_CIPHER *cipher = EVP_get_cipherbyname(names[i / 2]);
        uint8_t *key = next_key(EVP_CIPHER_get_key_length(cipher));
        contexts[i] = EVP_CIPHER_CTX_new();
        assert(EVP_CipherInit_ex(contexts[i], cipher, NULL, key, iv, i % 2));
        assert(EVP_CipherUpdate(contexts[i], data, &size, data, 2048));
    }
    for (int i = 0; i < 2; i++) {
        macs[i] = HMAC_CTX_new();
        assert(HMAC_Init_ex(macs[i], next_key(32), 32, i ? EVP_sha512() : EVP_sha256(), NULL));
    }
}

void release(void)
{
    for (int i = 0; i < 10; i++)
        EVP_CIPHER_CTX_free(contexts[i]);
    for (int i = 0; i < 2; i++)
        HMAC_CTX_free(macs[i]);
}

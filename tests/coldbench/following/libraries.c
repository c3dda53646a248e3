/*
 * Encrypts, MACs and signs with the key on standard input, and keeps the results.
 *
 *     libraries sodium|openssl|shield|session [tidy]
 *
 * It wipes all that the library's manual says to wipe. With `tidy` it also clears the registers
 * and the dead stack. `shield` and `session` each keep something that they should not.
 */
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "tidy.h"

#define KEY_SIZE 32

uint8_t key[KEY_SIZE], nonce[24], message[200], sealed[sizeof(message) + 16];
uint8_t opened[sizeof(message)], mac[32], signature[64], public_key[32], session_key[KEY_SIZE];

static void check(int worked)
{
    if (!worked)
        abort();
}

__attribute__((noinline)) static void with_sodium(void)
{
    uint8_t pair[crypto_sign_SECRETKEYBYTES];

    crypto_secretbox_easy(sealed, message, sizeof(message), nonce, key);
    check(!crypto_secretbox_open_easy(opened, sealed, sizeof(sealed), nonce, key));
    crypto_auth(mac, message, sizeof(message), key);
    crypto_sign_seed_keypair(public_key, pair, key);
    crypto_sign_detached(signature, NULL, message, sizeof(message), pair);
    sodium_memzero(pair, sizeof(pair));
}

/* Given only the private half, OpenSSL would compute the other in a function with no name. */
static EVP_PKEY *key_pair(void)
{
    uint8_t both[crypto_sign_SECRETKEYBYTES];
    OSSL_PARAM halves[] = {OSSL_PARAM_octet_string("priv", key, KEY_SIZE),
                           OSSL_PARAM_octet_string("pub", public_key, KEY_SIZE), OSSL_PARAM_END};
    EVP_PKEY_CTX *maker = EVP_PKEY_CTX_new_id(EVP_PKEY_ED25519, NULL);
    EVP_PKEY *pair = NULL;

    crypto_sign_seed_keypair(public_key, both, key);
    sodium_memzero(both, sizeof(both));
    check(EVP_PKEY_fromdata_init(maker) &&
          EVP_PKEY_fromdata(maker, &pair, EVP_PKEY_KEYPAIR, halves));
    EVP_PKEY_CTX_free(maker);
    return pair;
}

__attribute__((noinline)) static void with_openssl(void)
{
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    EVP_PKEY *pair = key_pair();
    size_t size = sizeof(signature);
    int done;

    check(EVP_EncryptInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, nonce));
    check(EVP_EncryptUpdate(cipher, sealed, &done, message, sizeof(message)));
    check(EVP_EncryptFinal_ex(cipher, sealed + done, &done));
    check(EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, 16, sealed + sizeof(message)));
    check(HMAC(EVP_sha256(), key, KEY_SIZE, message, sizeof(message), mac, NULL) != NULL);
    check(EVP_DigestSignInit(signer, NULL, NULL, NULL, pair));
    check(EVP_DigestSign(signer, signature, &size, message, sizeof(message)));
    EVP_CIPHER_CTX_free(cipher);
    EVP_MD_CTX_free(signer);
    EVP_PKEY_free(pair);
}

/* A listed cipher, but the secret is its message, and its key is known to all. */
__attribute__((noinline)) static void shield(void)
{
    crypto_secretbox_easy(sealed, key, KEY_SIZE, nonce, message);
}

/* A listed MAC, but its output is used as a key. */
__attribute__((noipa)) void derive(uint8_t *out, const uint8_t *from)
{
    crypto_auth(out, message, sizeof(message), from);
}

int main(int count, char **words)
{
    check(count > 1 && sodium_init() == 0 && read(STDIN_FILENO, key, KEY_SIZE) == KEY_SIZE);
    if (!strcmp(words[1], "sodium"))
        with_sodium();
    else if (!strcmp(words[1], "openssl"))
        with_openssl();
    else if (!strcmp(words[1], "shield"))
        shield();
    else
        derive(session_key, key);
    sodium_memzero(key, KEY_SIZE);
    if (count > 2)
        tidy();
    return 0;
}

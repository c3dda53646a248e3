#include "payload/hypnoguard/tool/key_pair.h"

#include <bearssl.h>
#include <fcntl.h>
#include <unistd.h>

#include "payload/hypnoguard/tool/direct.h"
#include "payload/hypnoguard/tool/fail.h"

#define BITS     (8 * TPM_RSA_SIZE)
#define EXPONENT 65537

static bool right_align(uint8_t to[HG_PRIME_SIZE], const uint8_t *number, size_t size)
{
    for (; size && !*number; size--)
        number++;
    if (size > HG_PRIME_SIZE)
        return false;
    memset(to, 0, HG_PRIME_SIZE - size);
    memcpy(to + HG_PRIME_SIZE - size, number, size);
    return true;
}

static bool round_trip(struct key_pair *pair)
{
    const uint8_t sample[HG_SESSION_KEY_SIZE] = "any value will do";
    uint8_t wrapped[HG_WRAPPED_KEY_SIZE], unwrapped[HG_SESSION_KEY_SIZE];
    return tpm_oaep_encrypt(pair->modulus, NULL, 0, sample, sample, wrapped) &&
           hg_unwrap_session_key(&pair->private_key, wrapped, unwrapped) &&
           !memcmp(sample, unwrapped, sizeof sample);
}

static bool adopt(const br_rsa_private_key *key, struct key_pair *pair)
{
    struct hg_private_key *to = &pair->private_key;
    return key && key->n_bitlen == BITS && right_align(to->p, key->p, key->plen) &&
           right_align(to->rest.q, key->q, key->qlen) &&
           right_align(to->rest.dp, key->dp, key->dplen) &&
           right_align(to->rest.dq, key->dq, key->dqlen) &&
           right_align(to->rest.iq, key->iq, key->iqlen) &&
           br_rsa_i31_compute_modulus(NULL, key) == TPM_RSA_SIZE &&
           br_rsa_i31_compute_modulus(pair->modulus, key) && round_trip(pair);
}

void generate_key_pair(const uint8_t seed[TPM_DIGEST_SIZE], struct key_pair *pair)
{
    uint8_t numbers[BR_RSA_KBUF_PRIV_SIZE(BITS)];
    br_hmac_drbg_context generator;
    br_rsa_private_key key;
    br_hmac_drbg_init(&generator, &br_sha256_vtable, seed, TPM_DIGEST_SIZE);
    if (!br_rsa_i62_keygen(&generator.vtable, &key, numbers, NULL, NULL, BITS, EXPONENT) ||
        !adopt(&key, pair))
        fail(BROKEN, "the new RSA key does not work");
}

void load_key_pair(const char *path, struct key_pair *pair)
{
    struct direct_buffer buffer;
    br_skey_decoder_context decoder;
    int file = open(path, O_RDONLY);
    if (file < 0)
        fail_on_file(BAD_INPUT, "open the key", path);
    size_t size = read_direct(file, path, &buffer);
    close(file);
    br_skey_decoder_init(&decoder);
    br_skey_decoder_push(&decoder, buffer.bytes, size);
    if (br_skey_decoder_last_error(&decoder))
        fail(BAD_INPUT,
             "%s is not an unencrypted private key in DER; `openssl pkey -outform DER` makes one",
             path);
    if (!adopt(br_skey_decoder_get_rsa(&decoder), pair))
        fail(BAD_INPUT, "%s is not an RSA key with two primes of %d bits and the exponent %d", path,
             BITS / 2, EXPONENT);
}

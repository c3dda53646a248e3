#include "payload/hypnoguard/unlock/vault.h"

#include <bearssl.h>

struct tpm_nv_public hg_vault_public(const struct hg_enrolment *enrolment,
                                     const uint8_t launch_policy[TPM_DIGEST_SIZE],
                                     uint8_t policy[TPM_DIGEST_SIZE])
{
    tpm_policy_or_digest(launch_policy, enrolment->signed_policy, policy);
    return (struct tpm_nv_public){
        .index = enrolment->vault_index,
        .attributes = TPMA_NV_POLICYREAD | TPMA_NV_POLICYWRITE | TPMA_NV_NO_DA | TPMA_NV_WRITTEN,
        .policy = policy,
        .size = sizeof(struct hg_vault) + sizeof(struct hg_key_rest),
    };
}

/* Anyone may raise it. Nobody can lower it: a counter that is defined again starts higher. */
struct tpm_nv_public hg_sleep_counter_public(const struct hg_enrolment *enrolment)
{
    return (struct tpm_nv_public){
        .index = enrolment->sleep_counter_index,
        .attributes = TPMA_NV_COUNTER | TPMA_NV_AUTHREAD | TPMA_NV_AUTHWRITE | TPMA_NV_NO_DA |
                      TPMA_NV_WRITTEN,
        .size = sizeof(uint64_t),
    };
}

void hg_launch_value(const uint8_t loader_digest[TPM_DIGEST_SIZE], uint8_t value[TPM_DIGEST_SIZE])
{
    memset(value, 0, TPM_DIGEST_SIZE);
    tpm_hash_extend(value, loader_digest, TPM_DIGEST_SIZE);
}

void hg_toggle_mask(struct hg_vault *vault)
{
    tpm_kdf_xor(vault->mask_seed, "MASK", NULL, NULL, &vault->secrets, sizeof vault->secrets);
}

void hg_make_verifier(const uint8_t result[TPM_DIGEST_SIZE], uint8_t verifier[TPM_DIGEST_SIZE])
{
    memset(verifier, 0, TPM_DIGEST_SIZE);
    tpm_kdf_xor(result, "VERIFIER", NULL, NULL, verifier, TPM_DIGEST_SIZE);
}

void hg_toggle_wrapping(const uint8_t result[TPM_DIGEST_SIZE], uint8_t prime[HG_PRIME_SIZE])
{
    tpm_kdf_xor(result, "WRAP", NULL, NULL, prime, HG_PRIME_SIZE);
}

/* The key is the prime's own last bytes, so a search of RAM for the prime covers it too. */
void hg_toggle_key_rest(struct hg_private_key *key)
{
    const uint8_t *end = key->p + HG_PRIME_SIZE - TPM_DIGEST_SIZE;
    tpm_kdf_xor(end, "REST", NULL, NULL, &key->rest, sizeof key->rest);
}

bool hg_unwrap_session_key(struct hg_private_key *key, const uint8_t wrapped[HG_WRAPPED_KEY_SIZE],
                           uint8_t session_key[HG_SESSION_KEY_SIZE])
{
    struct hg_key_rest *rest = &key->rest;
    const br_rsa_private_key private_key = {
        8 * TPM_RSA_SIZE, key->p,   HG_PRIME_SIZE, rest->q,  HG_PRIME_SIZE, rest->dp,
        HG_PRIME_SIZE,    rest->dq, HG_PRIME_SIZE, rest->iq, HG_PRIME_SIZE,
    };
    uint8_t message[HG_WRAPPED_KEY_SIZE];
    size_t size = sizeof message;
    memcpy(message, wrapped, size);
    bool sound = br_rsa_i62_oaep_decrypt(&br_sha256_vtable, NULL, 0, &private_key, message, &size);
    memcpy(session_key, message, HG_SESSION_KEY_SIZE);
    return sound && size == HG_SESSION_KEY_SIZE;
}

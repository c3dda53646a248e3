/* The TPM's part in going to sleep. */
#include <string.h>

#include "payload/hypnoguard/unlock/operations.h"

static const char *trouble(const struct tpm *tpm)
{
    if (tpm->error == TPM_NO_SHA256_BANK)
        return "the TPM has no SHA-256 bank for PCR 17";
    return tpm->error == TPM_STAYS_BUSY ? "the TPM stays busy"
                                        : "the TPM does not answer as it should";
}

static const char *absent(const struct tpm *tpm, const char *reason)
{
    return (tpm->error & TPM_RC_FMT1_MASK) == TPM_RC_HANDLE ? reason : trouble(tpm);
}

/* Rule 9: a wake must be able to open what this sleep seals. */
static const char *check_enrolment(struct hg_link *link, const uint8_t *loader_digest)
{
    struct tpm_entity vault = {.handle = link->enrolment->vault_index};
    struct tpm_entity key = {.handle = link->enrolment->password_key_handle};
    struct tpm_reader public;
    uint8_t launch_value[TPM_DIGEST_SIZE], policy[TPM_DIGEST_SIZE];
    if (!link->enrolment->format)
        return "the payload carries no enrolment";
    if (link->enrolment->format != HG_ENROLMENT_FORMAT)
        return "the enrolment was made by another version of the tool";
    if (!hg_find_vault(link)) /* as the wake will, which needs the PCR */
        return trouble(&link->tpm);
    hg_launch_value(loader_digest, launch_value);
    hg_name_vault(link, launch_value);

    if (!tpm_read_public(&link->tpm, &vault, &public))
        return absent(&link->tpm, "the TPM holds no enrolment");
    if (memcmp(vault.name, link->vault.name, TPM_NAME_SIZE))
        return "the enrolment in the TPM is not for this payload";

    if (!tpm_read_public(&link->tpm, &key, &public))
        return absent(&link->tpm, "the TPM has lost the enrolment's password key");
    tpm_take(&public, 2 + 2 + 4); /* type, nameAlg and objectAttributes */
    tpm_get_sized(&public, policy, sizeof policy);
    if (!tpm_same_digest(policy, link->launch_policy))
        return "the password key in the TPM is not for this payload";
    return NULL;
}

static const char *make_keys(struct hg_link *link, struct hg_sleep_keys *keys)
{
    uint8_t from_cpu[HG_SESSION_KEY_SIZE], seed[TPM_DIGEST_SIZE];
    if (!hg_random(from_cpu, sizeof from_cpu) || !hg_random(seed, sizeof seed))
        return "the CPU gives no random numbers";
    if (!hg_open_public_session(link) || !tpm_get_random(&link->session, keys->session_key) ||
        !hg_raise_sleep_count(link) || !hg_read_sleep_count(link, &keys->sleep_count))
        return absent(&link->tpm, "the TPM has lost part of the enrolment");

    /* Either generator alone is enough, for the key and for its padding. */
    tpm_hash_extend(keys->session_key, from_cpu, sizeof from_cpu);
    tpm_hash_extend(seed, keys->session_key, HG_SESSION_KEY_SIZE);
    if (!tpm_oaep_encrypt(link->enrolment->public_key, NULL, 0, seed, keys->session_key,
                          keys->wrapped_key))
        return "the enrolment's public key is not valid";
    return NULL;
}

const char *hg_make_sleep_keys(const struct hg_enrolment *enrolment,
                               const uint8_t loader_digest[32], struct hg_sleep_keys *keys)
{
    struct hg_link link;
    hg_start_link(&link, enrolment);
    const char *refusal = check_enrolment(&link, loader_digest);
    if (!refusal)
        refusal = make_keys(&link, keys);
    hg_close_session(&link);

    /* Our commands may have voided the state that Linux had the TPM save. */
    if (!tpm_shutdown_for_sleep(&link.tpm) && !refusal)
        refusal = trouble(&link.tpm);
    if (refusal)
        memset(keys, 0, sizeof *keys);
    return refusal;
}

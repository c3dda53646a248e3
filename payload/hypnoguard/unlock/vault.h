/*
 * What Hypnoguard keeps in the TPM, shared by the payload and the tool.
 *
 * The vault is one NV index. Its policy has two branches: PCR 17 holds the launch value; or a key
 * that lives only during enrolment has signed. That key allows the first writes, and reading the
 * status for ever after. Whoever defines the index again can therefore put nothing in it.
 *
 * The index is too large for one command, so it has two parts. First comes `struct hg_vault`, which
 * one write replaces whole, and which holds one prime of the private key. Then comes the rest of
 * that key, which never changes. It is encrypted under the prime, and so is deleted with it.
 */
#pragma once
#include "payload/hypnoguard/platform.h"
#include "payload/hypnoguard/unlock/enrolment.h"

#define HG_LAUNCH_PCR 17
#define HG_PASSWORDS  8 /* the right one, then the deletion passwords */
#define HG_PRIME_SIZE (TPM_RSA_SIZE / 2)

/* PCR 17 is extended with the SHA-256 of these texts. */
#define HG_EVENT_DELETED "hypnoguard: key deleted"
#define HG_EVENT_EXIT    "hypnoguard: exit"

struct hg_key_rest {
    uint8_t q[HG_PRIME_SIZE], dp[HG_PRIME_SIZE], dq[HG_PRIME_SIZE], iq[HG_PRIME_SIZE];
};

struct hg_private_key {
    uint8_t p[HG_PRIME_SIZE];
    struct hg_key_rest rest;
};

struct hg_vault_status {
    uint8_t alive; /* 1, or 0 once the key is deleted */
    uint8_t failures;
    uint8_t threshold;
};

struct hg_vault_secrets {
    uint8_t sealing_key[HG_SEALING_KEY_SIZE];
    uint8_t password_key_name[TPM_NAME_SIZE];         /* it depends on the launch value */
    uint8_t verifiers[HG_PASSWORDS][TPM_DIGEST_SIZE]; /* unused ones are random */
    uint8_t prime[HG_PRIME_SIZE];                     /* wrapped under the right password */
};

struct hg_vault {
    struct hg_vault_status status;
    uint8_t mask_seed[TPM_DIGEST_SIZE];
    struct hg_vault_secrets secrets;
};

_Static_assert(sizeof(struct hg_vault) <= TPM_NV_MOST, "one write must replace the whole vault");
_Static_assert(sizeof(struct hg_key_rest) <= TPM_NV_MOST, "one command must carry the key's rest");

/* The public areas as they are once written. `policy` is filled in, and must outlive the first. */
struct tpm_nv_public hg_vault_public(const struct hg_enrolment *enrolment,
                                     const uint8_t launch_policy[TPM_DIGEST_SIZE],
                                     uint8_t policy[TPM_DIGEST_SIZE]);
struct tpm_nv_public hg_sleep_counter_public(const struct hg_enrolment *enrolment);

/* What PCR 17 holds after a launch of a loader with this SHA-256. */
void hg_launch_value(const uint8_t loader_digest[TPM_DIGEST_SIZE], uint8_t value[TPM_DIGEST_SIZE]);

/*
 * Masks or unmasks the secrets. Each write has a new seed, so that all of its bytes change whatever
 * it means: a TPM that skips unchanged bytes would show the outcome in its timing.
 */
void hg_toggle_mask(struct hg_vault *vault);

/* `result` is the TPM's HMAC of a password. */
void hg_make_verifier(const uint8_t result[TPM_DIGEST_SIZE], uint8_t verifier[TPM_DIGEST_SIZE]);
void hg_toggle_wrapping(const uint8_t result[TPM_DIGEST_SIZE], uint8_t prime[HG_PRIME_SIZE]);

/* Encrypts or decrypts the key's rest, under its prime. */
void hg_toggle_key_rest(struct hg_private_key *key);

bool hg_unwrap_session_key(struct hg_private_key *key, const uint8_t wrapped[HG_WRAPPED_KEY_SIZE],
                           uint8_t session_key[HG_SESSION_KEY_SIZE]);

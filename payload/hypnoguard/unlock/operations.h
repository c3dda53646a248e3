/* The steps that the unlock logic takes with the TPM. Each returns false if it is not confirmed. */
#pragma once
#include "payload/hypnoguard/unlock/vault.h"

struct hg_link {
    const struct hg_enrolment *enrolment;
    uint8_t launch_policy[TPM_DIGEST_SIZE];
    struct tpm_entity vault;
    struct tpm_session session;
    struct tpm tpm;
};

void hg_start_link(struct hg_link *link, const struct hg_enrolment *enrolment);

/* Works out the vault's Name for a value of PCR 17: the one given, or the present one. */
void hg_name_vault(struct hg_link *link, const uint8_t launch_value[TPM_DIGEST_SIZE]);
bool hg_find_vault(struct hg_link *link);

/* One session is open at a time. Closing it wipes its key and the last reply. */
bool hg_open_launch_session(struct hg_link *link);
bool hg_open_public_session(struct hg_link *link);
void hg_close_session(struct hg_link *link);

/* Under a launch session. */
bool hg_read_vault(struct hg_link *link, struct hg_vault *vault);
bool hg_write_status(struct hg_link *link, const struct hg_vault_status *status);
bool hg_write_vault(struct hg_link *link, const struct hg_vault *vault);
bool hg_read_key_rest(struct hg_link *link, struct hg_private_key *key); /* needs the key's prime */
bool hg_evaluate_password(struct hg_link *link, const struct hg_vault *vault,
                          const struct typed_line *password, uint8_t result[TPM_DIGEST_SIZE]);

/* Under a public session. */
bool hg_read_sleep_count(struct hg_link *link, uint64_t *count);
bool hg_raise_sleep_count(struct hg_link *link);

/* Extends PCR 17, in a session of its own. */
bool hg_record_deletion(struct hg_link *link);
bool hg_record_exit(struct hg_link *link);

/* Zeroes the dead frames below the caller's, where BearSSL and the TPM layer leave secrets. */
void hg_wipe_stack(void);

/*
 * An enrolment's place in the TPM: two NV indices and two persistent keys. There are two slots, so
 * that a new enrolment is complete before the enrolment file turns to it.
 */
#pragma once
#include "payload/hypnoguard/tool/signer.h"

#define SLOTS 2

enum key_state {
    KEY_ALIVE,
    KEY_DELETED,
    KEY_LOST, /* the TPM has been cleared or replaced, or part of the slot removed */
};

/* Removes whatever this tool has put in a slot. Another program's entries are an error. */
void clear_slot(unsigned slot);

/* Step one, before the launch value is known: the handles, and the attestation key. */
void claim_slot(struct record *record);

/* Step two: the password key, the sleep counter and the vault. */
void fill_slot(struct record *record, const struct signer *signer,
               const uint8_t password_key[TPM_DIGEST_SIZE], struct hg_vault *vault,
               const struct hg_key_rest *key_rest);

/* The status is filled in unless the key is lost. */
enum key_state inspect_slot(const struct record *record, struct hg_vault_status *status);

/* The public facts of one enrolment. They lie in the measured block, so PCR 17 vouches for them. */
#pragma once
#include "firmware/lib/keymap.h"
#include "payload/hypnoguard/layout.h"
#include "payload/tpm/tpm.h"

/* It also stands for the vault's layout, which the vault's Name does not cover. */
#define HG_ENROLMENT_FORMAT 2

struct hg_enrolment {
    uint32_t format; /* 0 in an image that nobody has enrolled */
    uint32_t vault_index;
    uint32_t sleep_counter_index;
    uint32_t password_key_handle;
    struct tpm_entity attestation_key;
    struct tpm_salt_key salt_key;
    uint8_t signed_policy[TPM_DIGEST_SIZE]; /* the vault policy's second branch; see vault.h */
    uint8_t public_key[TPM_RSA_SIZE];       /* the modulus; the exponent is 65537 */
    struct keymap keymap;
};

_Static_assert(sizeof(struct hg_enrolment) <= HG_ENROLMENT_SIZE, "the enrolment outgrew its place");

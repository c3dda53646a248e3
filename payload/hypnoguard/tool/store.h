/* The enrolment file. It holds the sealing key, so it belongs on an encrypted volume. */
#pragma once
#include "payload/hypnoguard/tool/image.h"
#include "payload/hypnoguard/unlock/vault.h"
#include "payload/tpm/provision.h"

#define RECORD_FORMAT 1

struct record {
    uint32_t format;
    uint8_t slot;
    uint8_t threshold;
    uint8_t deletion_passwords; /* only their number: nothing here helps to guess a password */
    uint8_t unused;
    uint8_t sealing_key[HG_SEALING_KEY_SIZE];
    uint8_t launch_value[TPM_DIGEST_SIZE];
    uint8_t password_key_name[TPM_NAME_SIZE];
    struct tpm_pair signer, status_signature; /* see the vault's second branch */
    struct hg_enrolment enrolment;
};

/* Opens the directory, and locks it against other runs of this tool. */
void open_store(const char *directory, bool create);

/* Returns false if there is no enrolment. */
bool load_record(struct record *record);
void require_record(struct record *record);

/* The copy of the payload that was saved with the record, or NULL. It outlasts an upgrade. */
struct image *load_enrolled_image(const struct record *record);

/* Each takes effect in one step, and outlasts a power cut. */
void save_record(const struct record *record, const struct image *image);
void delete_record(void);

#include "payload/hypnoguard/tool/slot.h"

#include <string.h>

#include "payload/hypnoguard/tool/chip.h"
#include "payload/hypnoguard/tool/fail.h"

/* In the owner's ranges; 0x4847 is "HG". Each slot takes two of each kind. */
#define FIRST_INDEX 0x01048470
#define FIRST_KEY   0x81048470

#define FIXED_KEY    (TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT | TPMA_OBJECT_NODA)
#define PASSWORD_KEY (FIXED_KEY | TPMA_OBJECT_SIGN | TPMA_OBJECT_ADMINWITHPOLICY)
#define ATTESTATION_KEY                                                                            \
    (FIXED_KEY | TPMA_OBJECT_SIGN | TPMA_OBJECT_RESTRICTED | TPMA_OBJECT_SENSITIVEDATAORIGIN |     \
     TPMA_OBJECT_USERWITHAUTH)

static void set_handles(struct hg_enrolment *enrolment, unsigned slot)
{
    enrolment->vault_index = FIRST_INDEX + 2 * slot;
    enrolment->sleep_counter_index = FIRST_INDEX + 2 * slot + 1;
    enrolment->password_key_handle = FIRST_KEY + 2 * slot;
    enrolment->attestation_key.handle = FIRST_KEY + 2 * slot + 1;
}

static struct tpm_nv_public vault_public(const struct record *record, uint8_t *policy)
{
    uint8_t launch_policy[TPM_DIGEST_SIZE];
    tpm_policy_pcr_digest(HG_LAUNCH_PCR, record->launch_value, launch_policy);
    return hg_vault_public(&record->enrolment, launch_policy, policy);
}

static void require_ours(bool ours, uint32_t handle)
{
    if (!ours)
        fail(BROKEN, "another program uses the TPM's handle 0x%x, which Hypnoguard needs", handle);
}

static void clear_index(struct tpm_nv_public ours)
{
    struct tpm_entity index = {.handle = ours.index};
    struct tpm_reader public;
    if (!look_up(&index, &public))
        return;
    tpm_take(&public, 4 + 2); /* nvIndex and nameAlg */
    require_ours((tpm_get32(&public) | TPMA_NV_WRITTEN) == ours.attributes, ours.index);
    must(tpm_nv_undefine(&chip.owner, &index));
}

static void clear_key(uint32_t handle, uint32_t attributes)
{
    struct tpm_entity key = {.handle = handle};
    struct tpm_reader public;
    if (!look_up(&key, &public))
        return;
    tpm_take(&public, 2 + 2); /* type and nameAlg */
    require_ours(tpm_get32(&public) == attributes, handle);
    must(tpm_evict_control(&chip.tpm, &chip.owner, &key, handle));
}

void clear_slot(unsigned slot)
{
    struct record blank = {0};
    uint8_t policy[TPM_DIGEST_SIZE];
    set_handles(&blank.enrolment, slot);
    clear_index(vault_public(&blank, policy));
    clear_index(hg_sleep_counter_public(&blank.enrolment));
    clear_key(blank.enrolment.password_key_handle, PASSWORD_KEY);
    clear_key(blank.enrolment.attestation_key.handle, ATTESTATION_KEY);
}

void claim_slot(struct record *record)
{
    uint8_t bytes[128];
    struct tpm_writer template = TPM_WRITER(bytes);
    struct tpm_pair unique = {0};
    clear_slot(record->slot);
    set_handles(&record->enrolment, record->slot);
    record->enrolment.salt_key = chip.salt_key;
    fresh_secret(unique.first);
    tpm_put_ecdsa_key(&template, ATTESTATION_KEY, &unique);
    install_key(TPM_RH_ENDORSEMENT, &template, NULL, &record->enrolment.attestation_key);
}

/* Returns the index under the Name that it has until its first write. */
static struct tpm_entity define(struct tpm_nv_public public)
{
    public.attributes &= ~TPMA_NV_WRITTEN;
    must(tpm_nv_define(&chip.owner, &public));
    return tpm_nv_entity(&public);
}

static void install_password_key(struct record *record, const uint8_t *secret)
{
    uint8_t bytes[128], launch_policy[TPM_DIGEST_SIZE];
    struct tpm_writer template = TPM_WRITER(bytes);
    struct tpm_entity key = {.handle = record->enrolment.password_key_handle};
    tpm_policy_pcr_digest(HG_LAUNCH_PCR, record->launch_value, launch_policy);
    tpm_put_hmac_key(&template, PASSWORD_KEY, launch_policy);
    install_key(TPM_RH_OWNER, &template, secret, &key);
    memcpy(record->password_key_name, key.name, TPM_NAME_SIZE);
}

static struct tpm_permit status_permit(const struct tpm_entity *vault, uint8_t *command_hash)
{
    tpm_nv_read_hash(vault, sizeof(struct hg_vault_status), command_hash);
    return (struct tpm_permit){.command_hash = command_hash};
}

/* The permit names the session's present nonce, so it serves this one write. */
static void write_vault(const struct record *record, const struct signer *signer,
                        const struct tpm_entity *index, uint16_t offset, const void *data,
                        uint16_t size)
{
    struct tpm_permit permit = {.session_nonce = chip.policy.tpm_nonce};
    sign_permit(signer, &permit);
    present_permit(record, &permit);
    must(tpm_nv_write(&chip.policy, index, offset, data, size));
}

void fill_slot(struct record *record, const struct signer *signer,
               const uint8_t password_key[TPM_DIGEST_SIZE], struct hg_vault *vault,
               const struct hg_key_rest *key_rest)
{
    uint8_t policy[TPM_DIGEST_SIZE], command_hash[TPM_DIGEST_SIZE];
    install_password_key(record, password_key);
    struct tpm_entity counter = define(hg_sleep_counter_public(&record->enrolment));
    must(tpm_nv_increment(&chip.owner, &counter));

    memcpy(vault->secrets.password_key_name, record->password_key_name, TPM_NAME_SIZE);
    fresh_secret(vault->mask_seed);
    hg_toggle_mask(vault);
    struct tpm_nv_public public = vault_public(record, policy);
    struct tpm_entity index = define(public);
    open_policy_session();
    write_vault(record, signer, &index, 0, vault, sizeof *vault);
    index = tpm_nv_entity(&public);
    write_vault(record, signer, &index, sizeof *vault, key_rest, sizeof *key_rest);

    struct tpm_permit permit = status_permit(&index, command_hash);
    sign_permit(signer, &permit);
    record->status_signature = permit.signature;
}

static bool is_present(uint32_t handle, const uint8_t name[TPM_NAME_SIZE])
{
    struct tpm_entity found = {.handle = handle};
    struct tpm_reader public;
    return look_up(&found, &public) && !memcmp(found.name, name, TPM_NAME_SIZE);
}

enum key_state inspect_slot(const struct record *record, struct hg_vault_status *status)
{
    const struct hg_enrolment *enrolment = &record->enrolment;
    uint8_t policy[TPM_DIGEST_SIZE], command_hash[TPM_DIGEST_SIZE];
    struct tpm_nv_public public = vault_public(record, policy);
    struct tpm_entity vault = tpm_nv_entity(&public);
    public = hg_sleep_counter_public(enrolment);
    struct tpm_entity counter = tpm_nv_entity(&public);
    if (memcmp(&enrolment->salt_key, &chip.salt_key, sizeof chip.salt_key) ||
        !is_present(vault.handle, vault.name) || !is_present(counter.handle, counter.name) ||
        !is_present(enrolment->password_key_handle, record->password_key_name) ||
        !is_present(enrolment->attestation_key.handle, enrolment->attestation_key.name))
        return KEY_LOST;

    struct tpm_permit permit = status_permit(&vault, command_hash);
    permit.signature = record->status_signature;
    open_policy_session();
    present_permit(record, &permit);
    must(tpm_nv_read(&chip.policy, &vault, 0, status, sizeof *status));
    /* With no tries left, the next launch deletes the key before it asks for anything. */
    return status->alive && status->failures < status->threshold ? KEY_ALIVE : KEY_DELETED;
}

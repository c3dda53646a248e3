#include "payload/hypnoguard/unlock/operations.h"

#include <string.h>

/* Deeper than any call from hg_unlock reaches. */
#define DEAD_STACK_SIZE (12 * 1024)

void hg_start_link(struct hg_link *link, const struct hg_enrolment *enrolment)
{
    memset(link, 0, sizeof *link);
    link->enrolment = enrolment;
    link->tpm.exchange = hg_tpm_exchange;
    link->tpm.random = hg_random;
    link->tpm.pause = hg_pause;
}

void hg_name_vault(struct hg_link *link, const uint8_t launch_value[TPM_DIGEST_SIZE])
{
    uint8_t policy[TPM_DIGEST_SIZE];
    tpm_policy_pcr_digest(HG_LAUNCH_PCR, launch_value, link->launch_policy);
    struct tpm_nv_public public = hg_vault_public(link->enrolment, link->launch_policy, policy);
    link->vault = tpm_nv_entity(&public);
}

/* The reply is not authenticated, but a false value satisfies no policy and fits no Name. */
bool hg_find_vault(struct hg_link *link)
{
    uint8_t value[TPM_DIGEST_SIZE];
    if (!tpm_pcr_read(&link->tpm, HG_LAUNCH_PCR, value))
        return false;
    hg_name_vault(link, value);
    return true;
}

bool hg_open_launch_session(struct hg_link *link)
{
    return tpm_open_session(&link->tpm, &link->enrolment->salt_key, TPM_SE_POLICY, &link->session);
}

bool hg_open_public_session(struct hg_link *link)
{
    return tpm_open_session(&link->tpm, &link->enrolment->salt_key, TPM_SE_HMAC, &link->session);
}

void hg_close_session(struct hg_link *link)
{
    tpm_close_session(&link->session);
    memset(link->tpm.buffer, 0, sizeof link->tpm.buffer);
}

/* Each command that a policy session authorises empties its policy again. */
static bool satisfy_vault_policy(struct hg_link *link)
{
    return tpm_policy_pcr(&link->session, HG_LAUNCH_PCR) &&
           tpm_policy_or(&link->session, link->launch_policy, link->enrolment->signed_policy);
}

bool hg_read_vault(struct hg_link *link, struct hg_vault *vault)
{
    if (!satisfy_vault_policy(link) ||
        !tpm_nv_read(&link->session, &link->vault, 0, vault, sizeof *vault))
        return false;
    hg_toggle_mask(vault);
    return true;
}

bool hg_write_status(struct hg_link *link, const struct hg_vault_status *status)
{
    return satisfy_vault_policy(link) &&
           tpm_nv_write(&link->session, &link->vault, 0, status, sizeof *status);
}

bool hg_write_vault(struct hg_link *link, const struct hg_vault *vault)
{
    struct hg_vault masked = *vault;
    if (!hg_random(masked.mask_seed, sizeof masked.mask_seed))
        return false;
    hg_toggle_mask(&masked);
    return satisfy_vault_policy(link) &&
           tpm_nv_write(&link->session, &link->vault, 0, &masked, sizeof masked);
}

bool hg_read_key_rest(struct hg_link *link, struct hg_private_key *key)
{
    if (!satisfy_vault_policy(link) ||
        !tpm_nv_read(&link->session, &link->vault, sizeof(struct hg_vault), &key->rest,
                     sizeof key->rest))
        return false;
    hg_toggle_key_rest(key);
    return true;
}

bool hg_evaluate_password(struct hg_link *link, const struct hg_vault *vault,
                          const struct typed_line *password, uint8_t result[TPM_DIGEST_SIZE])
{
    struct tpm_entity key = {.handle = link->enrolment->password_key_handle};
    memcpy(key.name, vault->secrets.password_key_name, TPM_NAME_SIZE);
    return tpm_policy_pcr(&link->session, HG_LAUNCH_PCR) &&
           tpm_hmac(&link->session, &key, password->text, TYPED_LINE_SIZE, result);
}

static struct tpm_entity sleep_counter(const struct hg_link *link)
{
    struct tpm_nv_public public = hg_sleep_counter_public(link->enrolment);
    return tpm_nv_entity(&public);
}

bool hg_read_sleep_count(struct hg_link *link, uint64_t *count)
{
    struct tpm_entity counter = sleep_counter(link);
    uint8_t bytes[sizeof *count];
    if (!tpm_nv_read(&link->session, &counter, 0, bytes, sizeof bytes))
        return false;
    *count = tpm_get64(&(struct tpm_reader){.data = bytes, .size = sizeof bytes});
    return true;
}

bool hg_raise_sleep_count(struct hg_link *link)
{
    struct tpm_entity counter = sleep_counter(link);
    return tpm_nv_increment(&link->session, &counter);
}

static bool record(struct hg_link *link, const uint8_t event[TPM_DIGEST_SIZE])
{
    bool confirmed = hg_open_public_session(link) &&
                     tpm_pcr_extend(&link->tpm, &link->session, HG_LAUNCH_PCR, event);
    hg_close_session(link);
    return confirmed;
}

bool hg_record_deletion(struct hg_link *link)
{
    uint8_t event[TPM_DIGEST_SIZE];
    tpm_hash(HG_EVENT_DELETED, sizeof HG_EVENT_DELETED - 1, event);
    return record(link, event);
}

bool hg_record_exit(struct hg_link *link)
{
    uint8_t event[TPM_DIGEST_SIZE];
    tpm_hash(HG_EVENT_EXIT, sizeof HG_EVENT_EXIT - 1, event);
    if (record(link, event))
        return true;
    /* Whoever evicts the salt key must not thereby keep the vault open. */
    tpm_pcr_extend(&link->tpm, NULL, HG_LAUNCH_PCR, event);
    return false;
}

__attribute__((noinline)) void hg_wipe_stack(void)
{
    uint8_t dead[DEAD_STACK_SIZE];
    memset(dead, 0, sizeof dead);
    __asm__ volatile("" : : "r"(dead) : "memory");
}

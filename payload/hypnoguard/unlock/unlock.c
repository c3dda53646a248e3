/*
 * From the launch to the decision to resume. The rules are those of
 * docs/defences/hypnoguard-tpm.md.
 *
 * The vault is in RAM only inside the OWN_FRAME functions, and the stack is wiped after each: an
 * image taken at the prompt holds nothing, not even a session key for a recording of the bus.
 */
#include <string.h>

#include "payload/hypnoguard/unlock/operations.h"
#include "payload/hypnoguard/unlock/prompt.h"
#include "payload/hypnoguard/unlock/proof.h"

#define OWN_FRAME static __attribute__((noinline))

enum state {
    LOCKED,
    UNLOCKED,
    DELETED,
    BAD_HEADER,
    TPM_FAILED,
};

struct wake {
    struct hg_link link;
    struct typing typing;
    const uint8_t *wrapped_key;
    uint8_t tries_left;
    uint8_t session_key[HG_SESSION_KEY_SIZE];
};

/* Takes the same path whether `wanted` is 1 or 0. */
static void destroy_key_if(struct hg_vault *vault, uint8_t wanted)
{
    uint8_t *secrets = (uint8_t *)&vault->secrets, keep = wanted - 1;
    __asm__("" : "+r"(keep)); /* or the compiler could bring the branch back */
    for (size_t i = 0; i < sizeof vault->secrets; i++)
        secrets[i] &= keep;
    vault->status.alive &= keep;
}

/* Resets the counter, keeps it or destroys the key, in constant time. Returns 1 if right. */
static uint8_t judge(struct hg_vault *vault, const uint8_t result[TPM_DIGEST_SIZE])
{
    uint8_t verifier[TPM_DIGEST_SIZE];
    hg_make_verifier(result, verifier);
    uint8_t right = tpm_same_digest(verifier, vault->secrets.verifiers[0]);
    uint8_t deadly = vault->status.failures >= vault->status.threshold;
    for (size_t i = 1; i < HG_PASSWORDS; i++)
        deadly |= tpm_same_digest(verifier, vault->secrets.verifiers[i]);

    vault->status.failures &= right - 1;
    destroy_key_if(vault, deadly & (right ^ 1));
    return right;
}

/* Reads the vault, and enforces the threshold: a power cut may have ended the last try. */
static enum state open_vault(struct hg_link *link, struct hg_vault *vault)
{
    if (!hg_open_launch_session(link) || !hg_read_vault(link, vault))
        return TPM_FAILED;
    if (!vault->status.alive)
        return DELETED;
    if (vault->status.failures < vault->status.threshold)
        return LOCKED;
    struct hg_vault emptied = *vault;
    destroy_key_if(&emptied, 1);
    return hg_write_vault(link, &emptied) ? DELETED : TPM_FAILED;
}

OWN_FRAME enum state fetch_sealing_key(struct hg_link *link, uint8_t *sealing_key)
{
    struct hg_vault vault = {0};
    enum state state = open_vault(link, &vault);
    hg_close_session(link);
    memcpy(sealing_key, vault.secrets.sealing_key, HG_SEALING_KEY_SIZE);
    return state;
}

/* Rule 7: nobody is asked for a password on behalf of a forged or earlier sleep. */
OWN_FRAME enum state enter(struct wake *wake)
{
    struct hg_link *link = &wake->link;
    uint8_t sealing_key[HG_SEALING_KEY_SIZE];
    uint64_t sleep_count;
    if (!hg_find_vault(link))
        return TPM_FAILED;
    enum state state = fetch_sealing_key(link, sealing_key);
    hg_wipe_stack();
    if (state == TPM_FAILED)
        return state;

    bool counted = hg_open_public_session(link) && hg_read_sleep_count(link, &sleep_count);
    hg_close_session(link);
    if (!counted)
        return TPM_FAILED;
    /* A proof needs no header, but a USB keyboard to type its nonce does. */
    wake->wrapped_key = hg_accept_header(sealing_key, sleep_count);
    return state == LOCKED && !wake->wrapped_key ? BAD_HEADER : state;
}

OWN_FRAME enum state try_password(struct wake *wake)
{
    struct hg_link *link = &wake->link;
    struct typed_line password;
    struct hg_vault vault;
    struct hg_private_key key;
    uint8_t result[TPM_DIGEST_SIZE];
    hg_ask_password(&link->enrolment->keymap, &wake->typing, &password);
    enum state state = open_vault(link, &vault);
    if (state != LOCKED)
        return state;

    /* Rule 4: the try is paid for before it is checked. */
    vault.status.failures++;
    if (!hg_write_status(link, &vault.status))
        return TPM_FAILED;

    /* Rule 3: one HMAC, which only this launch can have the TPM compute. */
    if (!hg_evaluate_password(link, &vault, &password, result))
        return TPM_FAILED;

    /* Rule 5: nothing may depend on the outcome until this write is confirmed. */
    uint8_t right = judge(&vault, result);
    if (!hg_write_vault(link, &vault))
        return TPM_FAILED;

    wake->tries_left = vault.status.threshold - vault.status.failures;
    if (!right)
        return vault.status.alive ? LOCKED : DELETED;
    memcpy(key.p, vault.secrets.prime, sizeof key.p);
    hg_toggle_wrapping(result, key.p);
    if (!hg_read_key_rest(link, &key))
        return TPM_FAILED;
    return hg_unwrap_session_key(&key, wake->wrapped_key, wake->session_key) ? UNLOCKED
                                                                             : BAD_HEADER;
}

static enum state ask_until_decided(struct wake *wake)
{
    for (;;) {
        enum state state = try_password(wake);
        hg_close_session(&wake->link);
        hg_wipe_stack();
        if (state != LOCKED)
            return state;
        hg_say(HG_SAY_WRONG);
        hg_say_number(wake->tries_left);
        hg_say("\n");
    }
}

OWN_FRAME bool vault_reads_back_empty(struct hg_link *link)
{
    struct hg_vault vault;
    bool read = hg_open_launch_session(link) && hg_read_vault(link, &vault);
    hg_close_session(link);
    return read && !vault.status.alive &&
           !memcmp(&vault.secrets, &(struct hg_vault_secrets){0}, sizeof vault.secrets);
}

static enum state prove_deletion(struct wake *wake)
{
    bool empty = vault_reads_back_empty(&wake->link);
    hg_wipe_stack();
    if (!empty || !hg_record_deletion(&wake->link))
        return TPM_FAILED;
    hg_say(HG_SAY_DELETED);
    return hg_give_proofs(&wake->link, &wake->typing) ? DELETED : TPM_FAILED;
}

/* Rule 7: an image resumes once. */
static enum state retire_image(struct hg_link *link)
{
    bool raised = hg_open_public_session(link) && hg_raise_sleep_count(link);
    hg_close_session(link);
    return raised ? UNLOCKED : TPM_FAILED;
}

static const char *tpm_trouble(const struct tpm *tpm)
{
    uint32_t cause = tpm->error & TPM_RC_FMT1_MASK;
    return cause == TPM_RC_POLICY_FAIL || cause == TPM_RC_HANDLE ? HG_SAY_NO_ACCESS
                                                                 : HG_SAY_TPM_FAILED;
}

bool hg_unlock(const struct hg_enrolment *enrolment)
{
    struct wake wake = {0};
    hg_start_link(&wake.link, enrolment);
    enum state state = enter(&wake);
    hg_wipe_stack();
    if (state == LOCKED)
        state = ask_until_decided(&wake);
    if (state == DELETED)
        state = prove_deletion(&wake);
    if (state == UNLOCKED)
        state = retire_image(&wake.link);

    /* Rule 1: the vault is shut on every exit, and before there is any plaintext. */
    if (!hg_record_exit(&wake.link))
        state = TPM_FAILED;

    if (state == TPM_FAILED)
        hg_say(tpm_trouble(&wake.link.tpm));
    if (state == BAD_HEADER)
        hg_say(HG_SAY_BAD_HEADER);
    if (state != UNLOCKED)
        return false;
    hg_say(HG_SAY_RIGHT);
    if (hg_unseal_ram(wake.session_key))
        return true;
    hg_say(HG_SAY_BAD_MEMORY);
    return false;
}

/* The proof of deletion, as text that fits one screen. coldbench/deletion/ reads it. */
#include "payload/hypnoguard/unlock/proof.h"

#include <string.h>

#include "payload/hypnoguard/unlock/prompt.h"

#define LAST_LINE "exit"

static bool show_quote(struct hg_link *link, const struct typed_line *nonce)
{
    uint8_t digest[TPM_DIGEST_SIZE];
    struct tpm_reader quote, signature;
    tpm_hash(nonce->text, nonce->size, digest);
    if (!tpm_quote(&link->session, &link->enrolment->attestation_key, HG_LAUNCH_PCR, digest, &quote,
                   &signature))
        return false;
    hg_say("-----BEGIN HYPNOGUARD DELETION PROOF-----\nformat 1\n");
    hg_say_hex("quote", quote.data, quote.size);
    hg_say_hex("signature", signature.data, signature.size);
    hg_say("-----END HYPNOGUARD DELETION PROOF-----\n");
    return true;
}

bool hg_give_proofs(struct hg_link *link, struct typing *typing)
{
    for (struct typed_line nonce;;) {
        hg_wipe_stack();
        hg_ask_nonce(&link->enrolment->keymap, typing, &nonce);
        if (!memcmp(nonce.text, LAST_LINE, sizeof LAST_LINE))
            return true;
        bool shown = hg_open_public_session(link) && show_quote(link, &nonce);
        hg_close_session(link);
        if (!shown)
            return false;
    }
}

/* enrol, passwd, re-enrol and remove. Each change makes a whole new enrolment, with new keys. */
#include <stdio.h>
#include <string.h>

#include "payload/hypnoguard/tool/chip.h"
#include "payload/hypnoguard/tool/commands.h"
#include "payload/hypnoguard/tool/console.h"
#include "payload/hypnoguard/tool/fail.h"
#include "payload/hypnoguard/tool/image.h"
#include "payload/hypnoguard/tool/key_pair.h"
#include "payload/hypnoguard/tool/module.h"
#include "payload/hypnoguard/tool/passwords.h"
#include "payload/hypnoguard/tool/slot.h"

/* The TPM will compute these HMACs only for a launch, so here they are computed without it. */
static void lock_vault(struct hg_vault *vault, const uint8_t password_key[TPM_DIGEST_SIZE],
                       const struct passwords *passwords)
{
    for (int i = 0; i < HG_PASSWORDS; i++) {
        uint8_t result[TPM_DIGEST_SIZE];
        if (i <= passwords->deletion_count)
            tpm_mac(password_key, passwords->lines[i].text, TYPED_LINE_SIZE, result);
        else
            fresh_secret(result);
        hg_make_verifier(result, vault->secrets.verifiers[i]);
        if (i == 0)
            hg_toggle_wrapping(result, vault->secrets.prime);
    }
}

/* All input is read and checked before anything in the TPM changes. */
static void create(const struct options *options, const struct record *old, struct image *image,
                   struct record *record)
{
    struct passwords passwords;
    struct key_pair pair;
    struct signer signer;
    struct hg_vault_status status;
    uint8_t seed[TPM_DIGEST_SIZE], password_key[TPM_DIGEST_SIZE];
    *record = (struct record){
        .format = RECORD_FORMAT,
        .slot = !old->slot,
        .threshold = options->threshold == NOT_GIVEN ? old->threshold : options->threshold,
        .enrolment.format = HG_ENROLMENT_FORMAT,
    };
    if (options->key)
        load_key_pair(options->key, &pair);
    require_launch(options);
    capture_keymap(&record->enrolment.keymap);
    read_passwords(&record->enrolment.keymap, options->deletion_passwords, old->deletion_passwords,
                   &passwords);
    record->deletion_passwords = passwords.deletion_count;

    if (!options->key) {
        fputs("Generating an RSA key...\n", stderr);
        fresh_secret(seed);
        generate_key_pair(seed, &pair);
    }
    memcpy(record->enrolment.public_key, pair.modulus, TPM_RSA_SIZE);
    fresh_secret(record->sealing_key);
    fresh_secret(password_key);
    struct hg_vault vault = {.status = {.alive = 1, .threshold = record->threshold}};
    hg_toggle_key_rest(&pair.private_key);
    memcpy(vault.secrets.prime, pair.private_key.p, HG_PRIME_SIZE);
    memcpy(vault.secrets.sealing_key, record->sealing_key, HG_SEALING_KEY_SIZE);
    lock_vault(&vault, password_key, &passwords);

    make_signer(&signer, record);
    claim_slot(record);
    measure_image(image, &record->enrolment, record->launch_value);
    fill_slot(record, &signer, password_key, &vault, &pair.private_key.rest);
    if (inspect_slot(record, &status) != KEY_ALIVE)
        fail(BROKEN, "the TPM did not keep the new enrolment");
}

static void replace(const struct options *options, const struct record *old)
{
    struct record record;
    struct hg_status module;
    module_status(&module);
    struct image *image = load_image(options->image);
    create(options, old, image, &record);
    save_record(&record, image);
    printf("Enrolled, with a threshold of %d and %d deletion password%s.\n", record.threshold,
           record.deletion_passwords, record.deletion_passwords == 1 ? "" : "s");
    if (module.state == HG_ARMED) {
        begin_arming();
        arm(options, &record, &module.settings);
    } else {
        clear_slot(!record.slot);
        puts("To protect sleep, run hypnoguard arm.");
    }
}

void command_enrol(const struct options *options)
{
    struct record old;
    open_store(options->directory, true);
    if (load_record(&old))
        fail(BAD_INPUT, "%s holds an enrolment already; use passwd, re-enrol or remove",
             options->directory);
    replace(options, &(struct record){.slot = 1, .threshold = DEFAULT_THRESHOLD});
}

void command_passwd(const struct options *options)
{
    struct record old;
    open_store(options->directory, false);
    require_record(&old);
    if (!payload_matches(options->image, &old))
        fail(BAD_INPUT, "%s is not the enrolled payload; to trust it, run hypnoguard re-enrol",
             options->image);
    replace(options, &old);
}

void command_re_enrol(const struct options *options)
{
    struct record old;
    open_store(options->directory, false);
    require_record(&old);
    replace(options, &old);
}

void command_remove(const struct options *options)
{
    struct hg_status module;
    open_store(options->directory, false);
    open_chip(options->tpm);
    if (module_status(&module) && module.state == HG_ARMED) {
        module_block("the enrolment has been removed");
        puts("Sleep is now refused; to allow it unprotected, run hypnoguard disarm.");
    }
    delete_record();
    for (unsigned slot = 0; slot < SLOTS; slot++)
        clear_slot(slot);
    puts("No enrolment is left.");
}

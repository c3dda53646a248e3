/* The public record that coldbench/deletion/ checks proofs against. */
#include <stdio.h>
#include <string.h>

#include "payload/hypnoguard/tool/chip.h"
#include "payload/hypnoguard/tool/commands.h"
#include "payload/hypnoguard/tool/fail.h"
#include "payload/hypnoguard/tool/json.h"

#define EXPORT_FORMAT     1
#define CERTIFICATE_INDEX 0x01c00002 /* TCG EK Credential Profile: the RSA-2048 key's */

/* A TPM2B_ID_OBJECT (an HMAC and an encrypted digest), then a TPM2B_ENCRYPTED_SECRET. */
#define CHALLENGE_SIZE (2 + 2 * (2 + TPM_DIGEST_SIZE) + 2 + TPM_RSA_SIZE)

static size_t read_certificate(uint8_t certificate[UINT16_MAX])
{
    struct tpm_entity index = {.handle = CERTIFICATE_INDEX};
    struct tpm_reader public;
    if (!look_up(&index, &public))
        fail(BROKEN, "the TPM has no endorsement certificate, so nobody could trust its proofs");
    tpm_take(&public, 4 + 2 + 4); /* nvIndex, nameAlg and attributes */
    tpm_take_sized(&public);
    size_t size = tpm_get16(&public);
    for (size_t done = 0; done < size; done += TPM_NV_MOST)
        must(tpm_nv_read(&chip.owner, &index, done, certificate + done,
                         size - done < TPM_NV_MOST ? size - done : TPM_NV_MOST));
    return size;
}

static void answer_challenge(const char *hex, const struct tpm_entity *key, uint8_t *answer)
{
    uint8_t challenge[CHALLENGE_SIZE];
    if (strlen(hex) != 2 * sizeof challenge || hex[strspn(hex, "0123456789abcdefABCDEF")])
        fail(BAD_INPUT, "--challenge takes the %zu hex digits of coldbench challenge-enrolment",
             2 * sizeof challenge);
    for (size_t i = 0; i < sizeof challenge; i++)
        sscanf(hex + 2 * i, "%2hhx", &challenge[i]);
    open_policy_session();
    bool opened = tpm_activate_credential(&chip.policy, key, &chip.endorsement_key, challenge,
                                          sizeof challenge, answer);
    if (!opened && chip.tpm.failed_command == TPM_CC_ActivateCredential &&
        chip.tpm.error < TPM_NO_REPLY)
        fail(BAD_INPUT, "the challenge was made for another TPM or another enrolment");
    must(opened);
}

void command_export(const struct options *options)
{
    struct record record;
    struct tpm_reader public;
    uint8_t certificate[UINT16_MAX], answer[TPM_DIGEST_SIZE];
    open_store(options->directory, false);
    require_record(&record);
    open_chip(options->tpm);
    struct tpm_entity key = record.enrolment.attestation_key;
    size_t certificate_size = read_certificate(certificate);
    if (options->challenge)
        answer_challenge(options->challenge, &key, answer);
    if (!look_up(&key, &public) ||
        memcmp(key.name, record.enrolment.attestation_key.name, TPM_NAME_SIZE))
        fail(BROKEN, "the TPM does not hold this enrolment; run hypnoguard re-enrol");

    json_begin(EXPORT_FORMAT);
    json_key("launch_value");
    json_hex(record.launch_value, sizeof record.launch_value);
    json_key("attestation_key");
    json_hex(public.data, public.size);
    json_key("endorsement_certificate");
    json_hex(certificate, certificate_size);
    json_key("enrolment");
    json_hex(&record.enrolment, sizeof record.enrolment);
    if (options->challenge) {
        json_key("answer");
        json_hex(answer, sizeof answer);
    }
    json_end();
}

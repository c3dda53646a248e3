/*
 * A small TPM 2.0 command layer: no allocation, no variables, SHA-256 only.
 *
 * Every authValue is empty, so an entity is guarded by its policy alone and no command can touch
 * the TPM's dictionary-attack logic. A command sent under a session has its secrets encrypted and
 * its reply authenticated. Functions return false on failure, and leave the cause in the `tpm`.
 * A busy TPM is asked again, for up to two minutes a command.
 * Secrets stay in the `tpm`, the session and dead stack frames until the caller wipes them.
 */
#pragma once
#include "payload/tpm/crypt.h"
#include "payload/tpm/marshal.h"
#include "payload/tpm/spec.h"

#define TPM_NAME_SIZE   (2 + TPM_DIGEST_SIZE)
#define TPM_NV_MOST     512 /* bytes in one NV command: the least TPM_PT_NV_BUFFER_MAX on a PC */
#define TPM_BUFFER_SIZE 1280

/* Failures on our side of the bus. A TPM's own codes fit in 12 bits. */
enum tpm_error {
    TPM_NO_REPLY = 0x10000,
    TPM_MALFORMED,
    TPM_NOT_AUTHENTIC,
    TPM_NO_RANDOMNESS,
    TPM_NO_SHA256_BANK,
    TPM_STAYS_BUSY,
};

struct tpm {
    /* Sends a command and overwrites it with the reply. Returns the reply's size, or 0. */
    size_t (*exchange)(uint8_t *buffer, size_t command_size, size_t capacity);
    bool (*random)(void *buffer, size_t size);
    void (*pause)(uint32_t microseconds);
    uint32_t error, failed_command; /* of the first failure */
    uint8_t buffer[TPM_BUFFER_SIZE];
};

/* A handle and its Name. Sessions, PCRs and hierarchies are their own Names: leave it as zeros. */
struct tpm_entity {
    uint32_t handle;
    uint8_t name[TPM_NAME_SIZE];
};

/* An RSA-2048 decryption key. Only the TPM that holds it can answer a session salted to it. */
struct tpm_salt_key {
    uint32_t handle;
    uint8_t modulus[TPM_RSA_SIZE];
};

struct tpm_session {
    struct tpm *tpm;
    uint32_t handle; /* 0 once closed */
    uint8_t key[TPM_DIGEST_SIZE];
    uint8_t our_nonce[TPM_DIGEST_SIZE], tpm_nonce[TPM_DIGEST_SIZE];
};

/* A TPMS_NV_PUBLIC. */
struct tpm_nv_public {
    uint32_t index, attributes;
    const uint8_t *policy; /* or NULL */
    uint16_t size;
};

/* session.c */

/* Starts a salted session of type TPM_SE_HMAC or TPM_SE_POLICY. Close it even if this fails. */
bool tpm_open_session(struct tpm *tpm, const struct tpm_salt_key *salt_key, uint8_t type,
                      struct tpm_session *session);
void tpm_close_session(struct tpm_session *session);

/* commands.c. Those that take a session are authenticated; the others could be forged on the bus.
 */

bool tpm_get_random(struct tpm_session *session, uint8_t random[TPM_DIGEST_SIZE]);
bool tpm_hmac(struct tpm_session *session, const struct tpm_entity *key, const void *data,
              size_t size, uint8_t mac[TPM_DIGEST_SIZE]);
bool tpm_nv_read(struct tpm_session *session, const struct tpm_entity *index, uint16_t offset,
                 void *data, uint16_t size);
bool tpm_nv_write(struct tpm_session *session, const struct tpm_entity *index, uint16_t offset,
                  const void *data, uint16_t size);
bool tpm_nv_increment(struct tpm_session *session, const struct tpm_entity *index);

/* Without a session, nothing shows that the command reached the TPM. */
bool tpm_pcr_extend(struct tpm *tpm, struct tpm_session *session, unsigned pcr,
                    const uint8_t digest[TPM_DIGEST_SIZE]);

/* Gives a TPMS_ATTEST and a TPMT_SIGNATURE, which last until the next command. */
bool tpm_quote(struct tpm_session *session, const struct tpm_entity *key, unsigned pcr,
               const uint8_t nonce[TPM_DIGEST_SIZE], struct tpm_reader *quote,
               struct tpm_reader *signature);

bool tpm_pcr_read(struct tpm *tpm, unsigned pcr, uint8_t value[TPM_DIGEST_SIZE]);

/* Fills in the Name of an index or an object. The public area lasts until the next command. */
bool tpm_read_public(struct tpm *tpm, struct tpm_entity *entity, struct tpm_reader *public);
bool tpm_flush(struct tpm *tpm, uint32_t handle);
bool tpm_shutdown_for_sleep(struct tpm *tpm);

/* policy.c: each assertion, and the digest that it leaves in a fresh session. */

bool tpm_policy_pcr(struct tpm_session *session, unsigned pcr);
void tpm_policy_pcr_digest(unsigned pcr, const uint8_t value[TPM_DIGEST_SIZE],
                           uint8_t policy[TPM_DIGEST_SIZE]);
bool tpm_policy_or(struct tpm_session *session, const uint8_t *first, const uint8_t *second);
void tpm_policy_or_digest(const uint8_t *first, const uint8_t *second,
                          uint8_t policy[TPM_DIGEST_SIZE]);

/* Names, computed without asking the TPM. */
void tpm_name(const void *public, size_t size, uint8_t name[TPM_NAME_SIZE]);
void tpm_put_nv_public(struct tpm_writer *out, const struct tpm_nv_public *public);
struct tpm_entity tpm_nv_entity(const struct tpm_nv_public *public);

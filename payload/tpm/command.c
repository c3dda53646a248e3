/* Framing, session HMACs and parameter encryption (TPM 2.0 Library, Part 1). */
#include "payload/tpm/command.h"

#include <bearssl.h>

#define SIZE_OFFSET   2
#define PASSWORD_SIZE (4 + 2 + 1 + 2)
#define SESSION_SIZE  (4 + 2 + TPM_DIGEST_SIZE + 1 + 2 + TPM_DIGEST_SIZE)

/*
 * The pauses between tries double from the time that the PC Client Platform TPM Profile gives its
 * quickest commands to its TIMEOUT_B. It sets no limit on how long NV may be out of use, so we give
 * up when Linux does on a command of unknown duration (TPM2_DURATION_DEFAULT).
 */
#define FIRST_PAUSE_US   20000
#define LONGEST_PAUSE_US 2000000
#define DEADLINE_US      120000000

bool tpm_fail(struct tpm *tpm, uint32_t code, uint32_t error)
{
    if (!tpm->error) {
        tpm->error = error;
        tpm->failed_command = code;
    }
    return false;
}

bool tpm_parsed(struct tpm *tpm, const struct tpm_command *command)
{
    return !command->out.failed || tpm_fail(tpm, command->code, TPM_MALFORMED);
}

static void hash_both(const struct tpm_writer *head, const uint8_t *parameters, size_t size,
                      uint8_t digest[TPM_DIGEST_SIZE])
{
    br_sha256_context hash;
    br_sha256_init(&hash);
    br_sha256_update(&hash, head->data, head->size);
    br_sha256_update(&hash, parameters, size);
    br_sha256_out(&hash, digest);
}

void tpm_command_hash(const struct tpm_command *command, uint8_t digest[TPM_DIGEST_SIZE])
{
    uint8_t bytes[4 + TPM_MOST_HANDLES * TPM_NAME_SIZE];
    struct tpm_writer head = TPM_WRITER(bytes);
    tpm_put32(&head, command->code);
    for (size_t i = 0; i < TPM_MOST_HANDLES && command->handles[i]; i++) {
        const struct tpm_entity *entity = command->handles[i];
        if (entity->name[0] | entity->name[1])
            tpm_put(&head, entity->name, TPM_NAME_SIZE);
        else
            tpm_put32(&head, entity->handle);
    }
    hash_both(&head, command->in.data, command->in.size, digest);
}

static void reply_hash(const struct tpm_command *command, uint8_t digest[TPM_DIGEST_SIZE])
{
    uint8_t bytes[4 + 4];
    struct tpm_writer head = TPM_WRITER(bytes);
    tpm_put32(&head, TPM_RC_SUCCESS);
    tpm_put32(&head, command->code);
    hash_both(&head, command->out.data, command->out.size, digest);
}

/* Turns the hash of a command or reply into its HMAC. The sender's nonce is the newer one. */
static void authenticate(const struct tpm_session *session, const uint8_t *newer,
                         const uint8_t *older, uint8_t attributes, uint8_t digest[TPM_DIGEST_SIZE])
{
    uint8_t bytes[3 * TPM_DIGEST_SIZE + 1];
    struct tpm_writer out = TPM_WRITER(bytes);
    tpm_put(&out, digest, TPM_DIGEST_SIZE);
    tpm_put(&out, newer, TPM_DIGEST_SIZE);
    tpm_put(&out, older, TPM_DIGEST_SIZE);
    tpm_put8(&out, attributes);
    tpm_mac(session->key, bytes, sizeof bytes, digest);
}

static bool crypt_first_parameter(const struct tpm_session *session, bool outgoing,
                                  struct tpm_reader parameters)
{
    uint8_t key_and_iv[TPM_AES_KEY_SIZE + TPM_AES_BLOCK] = {0};
    struct tpm_reader first = tpm_take_sized(&parameters);
    tpm_kdf_xor(session->key, "CFB", outgoing ? session->our_nonce : session->tpm_nonce,
                outgoing ? session->tpm_nonce : session->our_nonce, key_and_iv, sizeof key_and_iv);
    tpm_cfb(key_and_iv, key_and_iv + TPM_AES_KEY_SIZE, outgoing, (uint8_t *)first.data, first.size);
    return !first.failed;
}

static uint8_t attributes_of(const struct tpm_command *command)
{
    return TPMA_SESSION_CONTINUE | (command->secret_in ? TPMA_SESSION_DECRYPT : 0) |
           (command->secret_out ? TPMA_SESSION_ENCRYPT : 0);
}

static uint16_t tag_of(const struct tpm_command *command)
{
    return command->session || command->empty_password ? TPM_ST_SESSIONS : TPM_ST_NO_SESSIONS;
}

static void put_authorisations(struct tpm_writer *out, const struct tpm_command *command)
{
    const struct tpm_session *session = command->session;
    tpm_put32(out, (command->empty_password ? PASSWORD_SIZE : 0) + (session ? SESSION_SIZE : 0));
    if (command->empty_password) {
        tpm_put32(out, TPM_RS_PW);
        tpm_put_sized(out, NULL, 0);
        tpm_put8(out, TPMA_SESSION_CONTINUE);
        tpm_put_sized(out, NULL, 0);
    }
    if (session) {
        uint8_t mac[TPM_DIGEST_SIZE];
        tpm_command_hash(command, mac);
        authenticate(session, session->our_nonce, session->tpm_nonce, attributes_of(command), mac);
        tpm_put32(out, session->handle);
        tpm_put_sized(out, session->our_nonce, TPM_DIGEST_SIZE);
        tpm_put8(out, attributes_of(command));
        tpm_put_sized(out, mac, sizeof mac);
    }
}

/* Returns the response code, and leaves `reply` just after it. */
static uint32_t exchange(struct tpm *tpm, const struct tpm_command *command,
                         struct tpm_reader *reply)
{
    struct tpm_writer out = TPM_WRITER(tpm->buffer);
    tpm_put16(&out, tag_of(command));
    tpm_put32(&out, 0);
    tpm_put32(&out, command->code);
    for (size_t i = 0; i < TPM_MOST_HANDLES && command->handles[i]; i++)
        tpm_put32(&out, command->handles[i]->handle);
    if (tag_of(command) == TPM_ST_SESSIONS)
        put_authorisations(&out, command);
    tpm_put(&out, command->in.data, command->in.size);
    if (out.failed || command->in.failed)
        return TPM_MALFORMED;
    tpm_put32(&(struct tpm_writer){.data = tpm->buffer + SIZE_OFFSET, .capacity = 4}, out.size);

    size_t size = tpm->exchange(tpm->buffer, out.size, sizeof tpm->buffer);
    if (!size || size > sizeof tpm->buffer)
        return TPM_NO_REPLY;
    *reply = (struct tpm_reader){.data = tpm->buffer, .size = size};
    uint16_t tag = tpm_get16(reply);
    uint32_t stated_size = tpm_get32(reply), code = tpm_get32(reply);
    if (reply->failed || stated_size != size || (code == TPM_RC_SUCCESS && tag != tag_of(command)))
        return TPM_MALFORMED;
    return code;
}

static uint32_t check_session(struct tpm_command *command, struct tpm_reader *reply)
{
    struct tpm_session *session = command->session;
    uint8_t given[TPM_DIGEST_SIZE], expected[TPM_DIGEST_SIZE];
    tpm_get_sized(reply, session->tpm_nonce, TPM_DIGEST_SIZE);
    uint8_t attributes = tpm_get8(reply);
    tpm_get_sized(reply, given, sizeof given);
    if (reply->failed)
        return TPM_MALFORMED;
    reply_hash(command, expected);
    authenticate(session, session->tpm_nonce, session->our_nonce, attributes, expected);
    if (!tpm_same_digest(given, expected))
        return TPM_NOT_AUTHENTIC;
    if (command->secret_out && !crypt_first_parameter(session, false, command->out))
        return TPM_MALFORMED;
    return TPM_RC_SUCCESS;
}

static uint32_t take_reply(struct tpm_command *command, struct tpm_reader *reply)
{
    if (command->new_handle)
        *command->new_handle = tpm_get32(reply);
    bool sized = tag_of(command) == TPM_ST_SESSIONS;
    command->out = tpm_take(reply, sized ? tpm_get32(reply) : reply->size);
    if (command->empty_password) {
        tpm_take_sized(reply);
        tpm_get8(reply);
        tpm_take_sized(reply);
    }
    if (reply->failed)
        return TPM_MALFORMED;
    return command->session ? check_session(command, reply) : TPM_RC_SUCCESS;
}

/* These say that the TPM changed nothing, and wants the same bytes again. */
static bool is_busy(uint32_t code)
{
    return code == TPM_RC_RETRY || code == TPM_RC_YIELDED || code == TPM_RC_TESTING ||
           code == TPM_RC_NV_RATE || code == TPM_RC_NV_UNAVAILABLE;
}

/*
 * Nothing authenticates an error, so "busy" may be a lie about a command that did run. Every try
 * therefore has the same bytes: the session's nonce has then moved on, and the TPM refuses them.
 */
static uint32_t exchange_patiently(struct tpm *tpm, const struct tpm_command *command,
                                   struct tpm_reader *reply)
{
    uint32_t code, pause = FIRST_PAUSE_US, waited = 0;
    while (is_busy(code = exchange(tpm, command, reply))) {
        if (waited >= DEADLINE_US)
            return TPM_STAYS_BUSY;
        tpm->pause(pause);
        waited += pause;
        pause = 2 * pause < LONGEST_PAUSE_US ? 2 * pause : LONGEST_PAUSE_US;
    }
    return code;
}

bool tpm_run(struct tpm *tpm, struct tpm_command *command)
{
    struct tpm_reader reply, parameters = {.data = command->in.data, .size = command->in.size};
    if (command->session && !tpm->random(command->session->our_nonce, TPM_DIGEST_SIZE))
        return tpm_fail(tpm, command->code, TPM_NO_RANDOMNESS);
    if (command->secret_in && !crypt_first_parameter(command->session, true, parameters))
        return tpm_fail(tpm, command->code, TPM_MALFORMED);

    uint32_t code = exchange_patiently(tpm, command, &reply);
    if (code == TPM_RC_SUCCESS)
        code = take_reply(command, &reply);
    return code == TPM_RC_SUCCESS || tpm_fail(tpm, command->code, code);
}

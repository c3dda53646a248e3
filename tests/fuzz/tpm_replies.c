/* Every command that a payload sends, answered by the input.
 *
 * The input is a command's number, a mode, two bytes that pick a bit, and a body. The body is sent
 * as the whole reply, or framed and given a right HMAC, or that with the one bit flipped.
 */
#include <bearssl.h>
#include <sanitizer/asan_interface.h>

#include "fuzz.h"
#include "payload/tpm/tpm.h"

enum mode {
    RAW,
    SIGNED,
    FLIPPED,
    MODES
};
enum {
    HEADER = 10,
    CODE_AT = 6,
    SESSION_SIZE = 2 * (2 + TPM_DIGEST_SIZE) + 1,
    PCR = 17
};

static struct input body;
static enum mode mode;
static unsigned flipped_bit;
static struct tpm tpm;
static struct tpm_session session;

/* TPM 2.0 Library, Part 1: the HMAC of a response. */
static void sign(struct tpm_writer *out, const uint8_t *command_code, size_t body_size)
{
    static const uint8_t success[4], nonce[TPM_DIGEST_SIZE] = {1},
                                     attributes = TPMA_SESSION_CONTINUE;
    uint8_t digest[TPM_DIGEST_SIZE];
    br_sha256_context hash;
    br_hmac_key_context key;
    br_hmac_context mac;

    br_sha256_init(&hash);
    br_sha256_update(&hash, success, sizeof success);
    br_sha256_update(&hash, command_code, 4);
    br_sha256_update(&hash, body.data, body_size);
    br_sha256_out(&hash, digest);
    br_hmac_key_init(&key, &br_sha256_vtable, session.key, sizeof session.key);
    br_hmac_init(&mac, &key, 0);
    br_hmac_update(&mac, digest, sizeof digest);
    br_hmac_update(&mac, nonce, sizeof nonce);
    br_hmac_update(&mac, session.our_nonce, sizeof session.our_nonce);
    br_hmac_update(&mac, &attributes, 1);
    br_hmac_out(&mac, digest);
    tpm_put_sized(out, nonce, sizeof nonce);
    tpm_put8(out, attributes);
    tpm_put_sized(out, digest, sizeof digest);
}

static size_t frame(uint8_t *buffer, size_t capacity)
{
    uint16_t tag = buffer[0] << 8 | buffer[1];
    bool sessions = tag == TPM_ST_SESSIONS;
    size_t overhead = HEADER + (sessions ? 4 + SESSION_SIZE : 0);
    size_t size = body.size < capacity - overhead ? body.size : capacity - overhead;
    struct tpm_writer out = {.data = buffer, .capacity = capacity};
    uint8_t code[4];

    memcpy(code, buffer + CODE_AT, sizeof code);
    tpm_put16(&out, tag);
    tpm_put32(&out, overhead + size);
    tpm_put32(&out, TPM_RC_SUCCESS);
    if (sessions)
        tpm_put32(&out, size);
    tpm_put(&out, body.data, size);
    if (sessions)
        sign(&out, code, size);
    if (mode == FLIPPED)
        buffer[flipped_bit / 8 % out.size] ^= 1 << flipped_bit % 8;
    return out.size;
}

static size_t exchange(uint8_t *buffer, size_t command_size, size_t capacity)
{
    size_t size = body.size < capacity ? body.size : capacity;

    REQUIRE(command_size >= HEADER && command_size <= capacity);
    if (mode == RAW)
        memcpy(buffer, body.data, size);
    else
        size = frame(buffer, capacity);
    /* After success the buffer is not written again, so what lies past the reply can be fenced. */
    if (size >= HEADER && !memcmp(buffer + CODE_AT, "\0\0\0", 4))
        ASAN_POISON_MEMORY_REGION(buffer + size, capacity - size);
    return size;
}

static bool fixed_random(void *buffer, size_t size)
{
    return memset(buffer, 7, size);
}

static void no_pause(uint32_t microseconds)
{
    (void)microseconds;
}

static bool lies_in_reply(struct tpm_reader reader)
{
    return reader.data >= tpm.buffer + HEADER &&
           reader.data + reader.size <= tpm.buffer + sizeof tpm.buffer &&
           !__asan_region_is_poisoned((void *)reader.data, reader.size);
}

enum command {
    RANDOM,
    HMAC,
    NV_READ,
    NV_WRITE,
    INCREMENT,
    QUOTE,
    FIRST_PLAIN,
    POLICY = FIRST_PLAIN,
    PCR_READ,
    READ_PUBLIC,
    OPEN_SESSION,
    EXTEND,
    COMMANDS
};

static bool run(enum command command)
{
    struct tpm_entity entity = {.handle = 0x01000001};
    struct tpm_salt_key salt_key = {0};
    struct tpm_reader first, second;
    uint8_t data[TPM_DIGEST_SIZE] = {0};

    switch (command) {
    case RANDOM:
        return tpm_get_random(&session, data);
    case HMAC:
        return tpm_hmac(&session, &entity, "password", 8, data);
    case NV_READ:
        return tpm_nv_read(&session, &entity, 0, data, sizeof data);
    case NV_WRITE:
        return tpm_nv_write(&session, &entity, 0, data, sizeof data);
    case INCREMENT:
        return tpm_nv_increment(&session, &entity);
    case QUOTE:
        if (!tpm_quote(&session, &entity, PCR, data, &first, &second))
            return false;
        REQUIRE(lies_in_reply(first) && lies_in_reply(second));
        REACHED("a quote");
        return true;
    case POLICY:
        return tpm_policy_pcr(&session, PCR);
    case PCR_READ:
        return tpm_pcr_read(&tpm, PCR, data);
    case READ_PUBLIC:
        if (!tpm_read_public(&tpm, &entity, &first))
            return false;
        REQUIRE(lies_in_reply(first));
        REACHED("a public area");
        return true;
    case OPEN_SESSION:
        memset(salt_key.modulus, 0xff, sizeof salt_key.modulus);
        return tpm_open_session(&tpm, &salt_key, TPM_SE_HMAC, &session);
    default:
        return tpm_pcr_extend(&tpm, NULL, PCR, data);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    body = (struct input){data, size};
    enum command command = TAKE(&body, uint8_t) % COMMANDS;
    mode = TAKE(&body, uint8_t) % MODES;
    flipped_bit = TAKE(&body, uint16_t);
    tpm = (struct tpm){.exchange = exchange, .random = fixed_random, .pause = no_pause};
    session = (struct tpm_session){.tpm = &tpm, .handle = 0x02000000, .key = {3}};

    bool accepted = run(command);
    ASAN_UNPOISON_MEMORY_REGION(&tpm, sizeof tpm);
    REQUIRE(accepted == !tpm.error);
    if (command < FIRST_PLAIN) {
        REQUIRE(!accepted || mode == SIGNED);
        REQUIRE(mode != SIGNED || tpm.error != TPM_NOT_AUTHENTIC);
        if (accepted && command == NV_READ)
            REACHED("a decrypted secret");
        if (tpm.error == TPM_NOT_AUTHENTIC)
            REACHED("a wrong HMAC");
    }
    return 0;
}

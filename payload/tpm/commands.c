/* The commands that a payload needs (TPM 2.0 Library, Part 3). */
#include "payload/tpm/command.h"

#define HANDLE_TYPE(handle) ((handle) >> 24)
#define TPM_HT_NV_INDEX     0x01
#define SMALL               64 /* room for the parameters of most commands */

bool tpm_get_random(struct tpm_session *session, uint8_t random[TPM_DIGEST_SIZE])
{
    uint8_t in[SMALL];
    struct tpm_command command = {
        .code = TPM_CC_GetRandom, .session = session, .secret_out = true, .in = TPM_WRITER(in)};
    tpm_put16(&command.in, TPM_DIGEST_SIZE);
    if (!tpm_run(session->tpm, &command))
        return false;
    tpm_get_sized(&command.out, random, TPM_DIGEST_SIZE);
    return tpm_parsed(session->tpm, &command);
}

bool tpm_hmac(struct tpm_session *session, const struct tpm_entity *key, const void *data,
              size_t size, uint8_t mac[TPM_DIGEST_SIZE])
{
    uint8_t in[256];
    struct tpm_command command = {
        .code = TPM_CC_HMAC,
        .handles = {key},
        .session = session,
        .secret_in = true,
        .secret_out = true,
        .in = TPM_WRITER(in),
    };
    tpm_put_sized(&command.in, data, size);
    tpm_put16(&command.in, TPM_ALG_SHA256);
    if (!tpm_run(session->tpm, &command))
        return false;
    tpm_get_sized(&command.out, mac, TPM_DIGEST_SIZE);
    return tpm_parsed(session->tpm, &command);
}

bool tpm_nv_read(struct tpm_session *session, const struct tpm_entity *index, uint16_t offset,
                 void *data, uint16_t size)
{
    uint8_t in[SMALL];
    struct tpm_command command = {
        .code = TPM_CC_NV_Read,
        .handles = {index, index},
        .session = session,
        .secret_out = true,
        .in = TPM_WRITER(in),
    };
    tpm_put16(&command.in, size);
    tpm_put16(&command.in, offset);
    if (!tpm_run(session->tpm, &command))
        return false;
    tpm_get_sized(&command.out, data, size);
    return tpm_parsed(session->tpm, &command);
}

bool tpm_nv_write(struct tpm_session *session, const struct tpm_entity *index, uint16_t offset,
                  const void *data, uint16_t size)
{
    uint8_t in[TPM_NV_MOST + 4];
    struct tpm_command command = {
        .code = TPM_CC_NV_Write,
        .handles = {index, index},
        .session = session,
        .secret_in = true,
        .in = TPM_WRITER(in),
    };
    tpm_put_sized(&command.in, data, size);
    tpm_put16(&command.in, offset);
    return tpm_run(session->tpm, &command);
}

bool tpm_nv_increment(struct tpm_session *session, const struct tpm_entity *index)
{
    struct tpm_command command = {
        .code = TPM_CC_NV_Increment, .handles = {index, index}, .session = session};
    return tpm_run(session->tpm, &command);
}

bool tpm_pcr_extend(struct tpm *tpm, struct tpm_session *session, unsigned pcr,
                    const uint8_t digest[TPM_DIGEST_SIZE])
{
    uint8_t in[SMALL];
    struct tpm_command command = {
        .code = TPM_CC_PCR_Extend,
        .handles = {&(struct tpm_entity){.handle = pcr}},
        .empty_password = !session,
        .session = session,
        .in = TPM_WRITER(in),
    };
    tpm_put32(&command.in, 1);
    tpm_put16(&command.in, TPM_ALG_SHA256);
    tpm_put(&command.in, digest, TPM_DIGEST_SIZE);
    return tpm_run(tpm, &command);
}

bool tpm_quote(struct tpm_session *session, const struct tpm_entity *key, unsigned pcr,
               const uint8_t nonce[TPM_DIGEST_SIZE], struct tpm_reader *quote,
               struct tpm_reader *signature)
{
    uint8_t in[SMALL];
    struct tpm_command command = {
        .code = TPM_CC_Quote, .handles = {key}, .session = session, .in = TPM_WRITER(in)};
    tpm_put_sized(&command.in, nonce, TPM_DIGEST_SIZE);
    tpm_put16(&command.in, TPM_ALG_NULL); /* the key's own scheme */
    tpm_put_pcr(&command.in, pcr);
    if (!tpm_run(session->tpm, &command))
        return false;
    *quote = tpm_take_sized(&command.out);
    *signature = command.out;
    return tpm_parsed(session->tpm, &command);
}

bool tpm_pcr_read(struct tpm *tpm, unsigned pcr, uint8_t value[TPM_DIGEST_SIZE])
{
    uint8_t in[SMALL];
    struct tpm_command command = {.code = TPM_CC_PCR_Read, .in = TPM_WRITER(in)};
    tpm_put_pcr(&command.in, pcr);
    if (!tpm_run(tpm, &command))
        return false;
    tpm_get32(&command.out);                 /* the update counter */
    tpm_take(&command.out, command.in.size); /* our selection, repeated */
    /* A TPM leaves out each value that it does not have, and reports success. */
    if (!tpm_get32(&command.out) && !command.out.failed)
        return tpm_fail(tpm, command.code, TPM_NO_SHA256_BANK);
    tpm_get_sized(&command.out, value, TPM_DIGEST_SIZE);
    return tpm_parsed(tpm, &command);
}

bool tpm_read_public(struct tpm *tpm, struct tpm_entity *entity, struct tpm_reader *public)
{
    bool is_index = HANDLE_TYPE(entity->handle) == TPM_HT_NV_INDEX;
    struct tpm_command command = {.code = is_index ? TPM_CC_NV_ReadPublic : TPM_CC_ReadPublic,
                                  .handles = {entity}};
    if (!tpm_run(tpm, &command))
        return false;
    *public = tpm_take_sized(&command.out);
    tpm_name(public->data, public->size, entity->name);
    return tpm_parsed(tpm, &command);
}

bool tpm_flush(struct tpm *tpm, uint32_t handle)
{
    uint8_t in[SMALL];
    struct tpm_command command = {.code = TPM_CC_FlushContext, .in = TPM_WRITER(in)};
    tpm_put32(&command.in, handle);
    return tpm_run(tpm, &command);
}

bool tpm_shutdown_for_sleep(struct tpm *tpm)
{
    uint8_t in[SMALL];
    struct tpm_command command = {.code = TPM_CC_Shutdown, .in = TPM_WRITER(in)};
    tpm_put16(&command.in, TPM_SU_STATE);
    return tpm_run(tpm, &command);
}

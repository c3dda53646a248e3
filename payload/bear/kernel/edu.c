#include "payload/bear/kernel/edu.h"

#include "firmware/lib/string.h"

void edu_load_key(struct edu_key *key, const uint8_t raw[EDU_KEY_SIZE])
{
    br_aes_ct_ctr_init(&key->aes, raw, EDU_KEY_SIZE);
    br_gcm_init(&key->gcm, &key->aes.vtable, br_ghash_ctmul);
}

static void run(struct edu_key *key, struct edu_nonce nonce, bool encrypt, void *data, size_t size)
{
    br_gcm_reset(&key->gcm, &nonce, sizeof(nonce));
    br_gcm_flip(&key->gcm);
    br_gcm_run(&key->gcm, encrypt, data, size);
}

void edu_encrypt(struct edu_key *key, struct edu_nonce nonce, void *inside, struct sealed *outside,
                 size_t size)
{
    run(key, nonce, true, inside, size);
    memcpy(outside->bytes, inside, size);

    /* BearSSL builds a tag in place from the bare hash, which would give the hash's key away. */
    uint8_t tag[EDU_TAG_SIZE];
    br_gcm_get_tag(&key->gcm, tag);
    memcpy(outside->tag, tag, sizeof(tag));
}

bool edu_decrypt(struct edu_key *key, struct edu_nonce nonce, const struct sealed *outside,
                 void *inside, size_t size)
{
    memcpy(inside, outside->bytes, size);
    run(key, nonce, false, inside, size);
    if (br_gcm_check_tag(&key->gcm, outside->tag))
        return true;
    wipe(inside, size);
    return false;
}

void edu_load_block_key(struct edu_block_key *key, const uint8_t raw[EDU_KEY_SIZE])
{
    br_aes_ct_cbcenc_init(&key->forward, raw, EDU_KEY_SIZE);
    br_aes_ct_cbcdec_init(&key->backward, raw, EDU_KEY_SIZE);
}

/* One block of CBC after a zero IV is the bare cipher. */
void edu_encrypt_block(const struct edu_block_key *key, void *inside, void *outside)
{
    uint32_t iv[EDU_BLOCK_SIZE / 4] = {0};
    br_aes_ct_cbcenc_run(&key->forward, iv, inside, EDU_BLOCK_SIZE);
    memcpy(outside, inside, EDU_BLOCK_SIZE);
}

void edu_decrypt_block(const struct edu_block_key *key, const void *outside, void *inside)
{
    uint32_t iv[EDU_BLOCK_SIZE / 4] = {0};
    memcpy(inside, outside, EDU_BLOCK_SIZE);
    br_aes_ct_cbcdec_run(&key->backward, iv, inside, EDU_BLOCK_SIZE);
}

/*
 * The encryption-decryption unit: the only way between the chip and DRAM for protected memory.
 * The paper's is an engine with its own DMA; this one is constant-time software AES-128.
 */
#pragma once
#include <bearssl.h>

#include "firmware/lib/types.h"

#define EDU_KEY_SIZE   16
#define EDU_TAG_SIZE   16
#define EDU_BLOCK_SIZE 16

struct edu_key {
    br_aes_ct_ctr_keys aes;
    br_gcm_context gcm;
};

struct edu_nonce {
    uint32_t words[3];
};

/* AES-GCM ciphertext, as it lies outside the chip. */
struct sealed {
    uint8_t tag[EDU_TAG_SIZE];
    uint8_t bytes[];
};

void edu_load_key(struct edu_key *key, const uint8_t raw[EDU_KEY_SIZE]);

/* Works in `inside`, and leaves ciphertext there too. A key may use each nonce only once. */
void edu_encrypt(struct edu_key *key, struct edu_nonce nonce, void *inside, struct sealed *outside,
                 size_t size);

/* Reads `outside` once, so it cannot change after the check. A wrong tag leaves zeros. */
bool edu_decrypt(struct edu_key *key, struct edu_nonce nonce, const struct sealed *outside,
                 void *inside, size_t size);

/* The paper's unit for large arrays: one AES block, with no nonce and no tag. */
struct edu_block_key {
    br_aes_ct_cbcenc_keys forward;
    br_aes_ct_cbcdec_keys backward;
};

void edu_load_block_key(struct edu_block_key *key, const uint8_t raw[EDU_KEY_SIZE]);
void edu_encrypt_block(const struct edu_block_key *key, void *inside, void *outside);
void edu_decrypt_block(const struct edu_block_key *key, const void *outside, void *inside);

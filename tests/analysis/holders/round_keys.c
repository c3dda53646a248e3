/* Prints all round keys in the four forms that are not FIPS 197's, for each size of key. */
#include <bearssl.h>
#include <openssl/aes.h>
#include <stdio.h>

#include "holder.h"

int vpaes_set_encrypt_key(const uint8_t *key, int bits, AES_KEY *schedule);
int vpaes_set_decrypt_key(const uint8_t *key, int bits, AES_KEY *schedule);

void hold(void)
{
    for (int size = 16; size <= 32; size += 8) {
        const uint8_t *key = next_key(size);
        AES_KEY encrypt, decrypt;
        br_aes_ct_ctr_keys narrow;
        br_aes_ct64_ctr_keys wide;
        vpaes_set_encrypt_key(key, 8 * size, &encrypt);
        vpaes_set_decrypt_key(key, 8 * size, &decrypt);
        br_aes_ct_ctr_init(&narrow, key, size);
        br_aes_ct64_ctr_init(&wide, key, size);
        const void *forms[] = {&encrypt, &decrypt, narrow.skey, wide.skey};
        for (int i = 0; i < 4; i++)
            fwrite(forms[i], 16, size / 4 + 7, stdout);
    }
    fflush(stdout);
}

void release(void)
{
}

#include <assert.h>
#include <gcrypt.h>

#include "holder.h"

static gcry_cipher_hd_t contexts[3];
static gcry_mac_hd_t mac;

void hold(void)
{
    const int ciphers[] = {GCRY_CIPHER_AES128, GCRY_CIPHER_AES192, GCRY_CIPHER_AES256};
    if (getenv("WITHOUT"))
        assert(!gcry_control(GCRYCTL_DISABLE_HWF, getenv("WITHOUT"), NULL));
    gcry_check_version(NULL);
    for (int i = 0; i < 3; i++) {
        assert(!gcry_cipher_open(&contexts[i], ciphers[i], GCRY_CIPHER_MODE_CBC, 0));
        assert(!gcry_cipher_setkey(contexts[i], next_key(16 + 8 * i), 16 + 8 * i));
        assert(!gcry_cipher_decrypt(contexts[i], data, sizeof data, NULL, 0));
    }
    assert(!gcry_mac_open(&mac, GCRY_MAC_HMAC_SHA256, 0, NULL));
    assert(!gcry_mac_setkey(mac, next_key(32), 32));
}

void release(void)
{
    for (int i = 0; i < 3; i++)
        gcry_cipher_close(contexts[i]);
    gcry_mac_close(mac);
}

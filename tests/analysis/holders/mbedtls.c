#include <assert.h>
#include <mbedtls/aes.h>
#include <mbedtls/md.h>

#include "holder.h"

static mbedtls_aes_context encrypt, decrypt;
static mbedtls_md_context_t mac;

void hold(void)
{
    assert(!mbedtls_aes_setkey_enc(&encrypt, next_key(16), 128));
    assert(!mbedtls_aes_setkey_dec(&decrypt, next_key(32), 256));
    assert(!mbedtls_md_setup(&mac, mbedtls_md_info_from_type(MBEDTLS_MD_SHA384), 1));
    assert(!mbedtls_md_hmac_starts(&mac, next_key(32), 32));
}

void release(void)
{
    mbedtls_aes_free(&encrypt);
    mbedtls_aes_free(&decrypt);
    mbedtls_md_free(&mac);
}

/* The sizes and offsets that C and assembly share. kernels.h checks them against its structures. */
#ifndef CRYPTO_LAYOUT_H
#define CRYPTO_LAYOUT_H

#define AES_BLOCK       16
#define AES_MAX_KEYS    15
#define AES_LAST_KEY_AT (AES_MAX_KEYS * AES_BLOCK)

#define AEGIS_BLOCK 64
#define CACHE_LINE  64

#define MAX_VECTOR    64
#define BATCH_VECTORS 8
#define MAX_BATCH     (BATCH_VECTORS * MAX_VECTOR)

#define GHASH_FOLDED_AT MAX_BATCH
#define GHASH_SUM_AT    (GHASH_FOLDED_AT + MAX_BATCH / 2)

#endif

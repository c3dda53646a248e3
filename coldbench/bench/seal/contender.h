/* What the sweep asks of a cipher, ours or a peer's. rust/lib.rs exports the same functions. */
#ifndef CONTENDER_H
#define CONTENDER_H

#include "payload/crypto/cipher.h"

/* Sets up one thread's context outside the timing. `choice` is the contender's own; may fail. */
typedef void *contender_open(const void *choice, const uint8_t key[CIPHER_MAX_KEY_SIZE]);

/* Seals or unseals one chunk in place, with the nonce that cipher.c makes of its address. */
typedef bool contender_crypt(void *context, bool unseal, uint64_t address, uint8_t *data,
                             size_t size, uint8_t tag[CIPHER_TAG_SIZE]);

/* Seals adjacent chunks together, as `seal_adjacent` of cipher.h does. */
typedef void contender_seal_adjacent(void *context, uint64_t address, uint8_t *data, size_t size,
                                     size_t count);

typedef void contender_close(void *context);

struct contender {
    contender_open *open;
    contender_crypt *crypt;
    contender_close *close;
    const void *choice;
    contender_seal_adjacent *seal_adjacent;
    size_t most_adjacent;
};

#endif

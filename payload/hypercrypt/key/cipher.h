/*
 * A page through TRESOR's AES-128-XTS, which on whole blocks is XEX. DR0 and DR1 hold the key, and
 * DR2 and DR3 the key that encrypts the tweak. The hypervisor runs with the global interrupt flag
 * clear, so not even an NMI can come between the cipher and its registers.
 */
#pragma once
#include "firmware/lib/types.h"

/* Chooses the cipher's variant and checks it against a known answer. It overwrites the key. */
void cipher_start(void);

/* `address` is the tweak. The guest's vector registers are kept. One core at a time. */
void cipher_encrypt(uint64_t address, const void *in, void *out);
void cipher_decrypt(uint64_t address, const void *in, void *out);

/* Wipes what a call that an exception cut short has left of the guest's registers. */
void cipher_abandon(void);

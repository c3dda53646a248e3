/*
 * A page through TRESOR's AES-128-XTS, which on whole blocks is XEX. DR0 and DR1 hold the key, and
 * DR2 and DR3 the key that encrypts the tweak. The hypervisor runs with the global interrupt flag
 * clear, so not even an NMI can come between the cipher and its registers.
 */
#pragma once
#include "firmware/lib/types.h"

#define DEBUG_ADDRESSES 4

/* Chooses the cipher's variant and checks it against a known answer. It overwrites the key. */
void cipher_start(void);

/* `address` is the tweak. The guest's vector registers are kept. One core at a time. */
void cipher_encrypt(uint64_t address, const void *in, void *out);
void cipher_decrypt(uint64_t address, const void *in, void *out);

/* While the guest uses the debug registers, the key waits in MTRRs that are switched off. */
void cipher_park_key(const uint64_t guest_values[DEBUG_ADDRESSES]);
void cipher_unpark_key(uint64_t guest_values[DEBUG_ADDRESSES]);

/*
 * The bulk ciphers that seal RAM, one chunk at a time and in place.
 *
 * Everything here is freestanding, constant-time and re-entrant: no libc, no writable globals and
 * under 3 KiB of stack. Vector registers 0 to 15 are zero on return and the others are never used.
 * Round keys and cipher state stay in the dead part of the stack, which the caller wipes.
 *
 * The caller enables SSE (CR4.OSFXSR) and, for the wider variants, their state in XCR0, alike on
 * every core that will use the selected table. The stack is 16-byte aligned, as the ABI demands.
 */
#ifndef CIPHER_H
#define CIPHER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CIPHER_TAG_SIZE     16
#define CIPHER_MAX_KEY_SIZE 32

enum cipher_id {
    CIPHER_AEGIS_128X2,
    CIPHER_AES_128_CTR,
    CIPHER_AES_256_CTR,
    CIPHER_AES_128_CBC,
    CIPHER_AES_256_CBC,
    CIPHER_AES_128_GCM,
    CIPHER_AES_256_GCM,
    CIPHER_COUNT,
};

/* From slowest to fastest. */
enum cipher_isa {
    CIPHER_ISA_AESNI,   /* AES-NI and SSE4.1; GCM also needs PCLMULQDQ */
    CIPHER_ISA_VAES256, /* and VAES with AVX2; GCM also needs VPCLMULQDQ */
    CIPHER_ISA_VAES512, /* and AVX-512 F, BW and VL */
    CIPHER_ISA_COUNT,
};

struct kernels;
struct message;

/*
 * One cipher on one instruction set. All variants of a cipher give the same bytes.
 *
 * `address` is the chunk's physical address and makes its nonce, so a key may seal each address
 * only once. `size` is a multiple of 16, up to 1 GiB.
 */
struct cipher {
    enum cipher_id id;
    const char *name;   /* "aegis-128x2", "aes-128-ctr", ... */
    const char *isa;    /* "aes-ni", "vaes-256" or "vaes-512" */
    size_t key_size;    /* only this many bytes of the key are read */
    bool authenticated; /* if not, seal writes a zero tag and unseal always succeeds */

    void (*seal)(const uint8_t *key, uint64_t address, void *data, size_t size,
                 uint8_t tag[CIPHER_TAG_SIZE]);

    /* If the tag is wrong, zeroes the chunk and returns false. */
    bool (*unseal)(const uint8_t *key, uint64_t address, void *data, size_t size,
                   const uint8_t tag[CIPHER_TAG_SIZE]);

    /*
     * Seals from 2 to `most_adjacent` chunks of `size` bytes each, which follow one another, to the
     * same bytes as `seal` but faster. It writes no tags: only CBC has a limit above 1.
     */
    void (*seal_adjacent)(const struct cipher *cipher, const uint8_t *key, uint64_t address,
                          uint8_t *data, size_t size, size_t count);
    size_t most_adjacent;

    /* What they are made of: see modes.h and kernels.h. */
    void (*mode)(const struct cipher *cipher, struct message *message);
    const struct kernels *kernels;
};

/* The fastest variant that CPUID and XCR0 allow; NULL for an unknown id or without AES-NI. */
const struct cipher *cipher_select(enum cipher_id id);

/* One particular variant, or NULL if this CPU cannot run it. */
const struct cipher *cipher_variant(enum cipher_id id, enum cipher_isa isa);

/* Checks sealing and unsealing against a known answer that covers every lane and the main loop. */
bool cipher_self_test(const struct cipher *cipher);

#endif

/* What one sleep leaves for the next wake: the header, and the table of sealed chunks. */
#pragma once
#include "firmware/platform/pci_state.h"
#include "payload/crypto/cipher.h"
#include "payload/hypnoguard/platform.h"
#include "payload/hypnoguard/request.h"

#define HG_DIGEST_SIZE 32

struct hg_chunk {
    uint64_t address, size;
    uint8_t tag[CIPHER_TAG_SIZE];
};

struct hg_header {
    uint64_t sleep_count;
    uint32_t cipher;
    uint32_t waking_vector; /* Linux's own */
    uint32_t chunk_count, block_count;
    uint64_t blocks[HG_MOST_BLOCKS]; /* the chunks, in rising order, lie in these */
    uint8_t wrapped_key[HG_WRAPPED_KEY_SIZE];
    struct pci_state pci;
    uint64_t acpi_pointer; /* the root of the tables that the digest covers */
    uint8_t acpi_digest[HG_DIGEST_SIZE];
    uint8_t table_digest[HG_DIGEST_SIZE];
    uint8_t mac[HG_DIGEST_SIZE]; /* HMAC-SHA-256 of all the above, under the sealing key */
};

/* The header's blocks must be in reach. */
struct hg_chunk *hg_chunk(const struct hg_header *header, uint32_t index);

/* Fills in the table's digest and the MAC. */
void hg_header_sign(struct hg_header *header, const uint8_t sealing_key[HG_SEALING_KEY_SIZE]);

/* True if following the header writes neither to the payload, nor to the table, nor out of reach.
 */
bool hg_header_is_safe(const struct hg_header *header);

/* True if header and table are authentic, of this very sleep, and safe. Both may be hostile. */
bool hg_header_verify(const struct hg_header *header,
                      const uint8_t sealing_key[HG_SEALING_KEY_SIZE], uint64_t sleep_count);

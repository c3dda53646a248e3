#include "payload/hypnoguard/header.h"

#include <bearssl.h>

#include "firmware/cpu/x86.h"
#include "firmware/platform/physical.h"
#include "payload/hypnoguard/layout.h"
#include "payload/tpm/crypt.h"

#define REAL_MODE_LIMIT 0x100000
#define SIGNED_SIZE     offsetof(struct hg_header, mac)

_Static_assert(sizeof(struct hg_chunk) * HG_CHUNKS_PER_BLOCK == HG_BLOCK_BYTES,
               "a block is full of chunks");
_Static_assert(HG_SEALING_KEY_SIZE == TPM_DIGEST_SIZE, "tpm_mac takes the whole sealing key");

struct hg_chunk *hg_chunk(const struct hg_header *header, uint32_t index)
{
    struct hg_chunk *block = physical(header->blocks[index / HG_CHUNKS_PER_BLOCK], HG_BLOCK_BYTES);

    return &block[index % HG_CHUNKS_PER_BLOCK];
}

static void digest_table(const struct hg_header *header, uint8_t digest[HG_DIGEST_SIZE])
{
    br_sha256_context hash;

    br_sha256_init(&hash);
    for (uint32_t i = 0; i < header->chunk_count; i++)
        br_sha256_update(&hash, hg_chunk(header, i), sizeof(struct hg_chunk));
    br_sha256_out(&hash, digest);
}

void hg_header_sign(struct hg_header *header, const uint8_t sealing_key[HG_SEALING_KEY_SIZE])
{
    digest_table(header, header->table_digest);
    tpm_mac(sealing_key, header, SIGNED_SIZE, header->mac);
}

static bool is_foreign(uint64_t address, uint64_t size)
{
    return physical(address, size) && address % PAGE_SIZE == 0 &&
           !ranges_overlap(address, size, HG_BASE, HG_REGION_SIZE) &&
           !ranges_overlap(address, size, HG_LOW_BASE, HG_LOW_SIZE);
}

static bool blocks_are_safe(const struct hg_header *header)
{
    if (header->block_count > HG_MOST_BLOCKS ||
        header->chunk_count > header->block_count * HG_CHUNKS_PER_BLOCK)
        return false;
    for (uint32_t i = 0; i < header->block_count; i++)
        if (!is_foreign(header->blocks[i], HG_BLOCK_BYTES) ||
            (i && header->blocks[i] < header->blocks[i - 1] + HG_BLOCK_BYTES))
            return false;
    return true;
}

static bool chunks_are_safe(const struct hg_header *header)
{
    uint64_t covered = 0;
    uint32_t block = 0; /* the first that does not lie wholly below this chunk */

    for (uint32_t i = 0; i < header->chunk_count; i++) {
        const struct hg_chunk *chunk = hg_chunk(header, i);
        if (chunk->address < covered || !chunk->size || chunk->size > HG_CHUNK_SIZE ||
            chunk->size % PAGE_SIZE || !is_foreign(chunk->address, chunk->size))
            return false;
        covered = chunk->address + chunk->size;
        while (block < header->block_count &&
               header->blocks[block] + HG_BLOCK_BYTES <= chunk->address)
            block++;
        if (block < header->block_count && header->blocks[block] < covered)
            return false;
    }
    return true;
}

static bool overlaps_table(const struct hg_header *header, uint64_t address, uint64_t size)
{
    for (uint32_t i = 0; i < header->block_count; i++)
        if (ranges_overlap(address, size, header->blocks[i], HG_BLOCK_BYTES))
            return true;
    return false;
}

/* The USB driver writes to a controller's registers after the table has been checked. */
static bool devices_are_safe(const struct hg_header *header)
{
    const struct pci_state *pci = &header->pci;

    if (pci->bridge_count > PCI_STATE_BRIDGES || pci->controller_count > PCI_STATE_CONTROLLERS)
        return false;
    for (uint32_t i = 0; i < pci->controller_count; i++) {
        uint64_t base = pci->controllers[i].base, size = pci->controllers[i].size;
        if (!is_foreign(base, size) || overlaps_table(header, base, size))
            return false;
    }
    return true;
}

bool hg_header_is_safe(const struct hg_header *header)
{
    return header->cipher < CIPHER_COUNT && header->waking_vector &&
           header->waking_vector < REAL_MODE_LIMIT && blocks_are_safe(header) &&
           devices_are_safe(header) && chunks_are_safe(header);
}

bool hg_header_verify(const struct hg_header *header,
                      const uint8_t sealing_key[HG_SEALING_KEY_SIZE], uint64_t sleep_count)
{
    uint8_t expected[HG_DIGEST_SIZE];

    tpm_mac(sealing_key, header, SIGNED_SIZE, expected);
    if (!tpm_same_digest(expected, header->mac))
        return false;
    if (header->sleep_count != sleep_count)
        return false;
    /* Whoever redefines the TPM's index chooses the sealing key, so authentic is not yet safe. */
    if (!hg_header_is_safe(header))
        return false;
    digest_table(header, expected);
    return tpm_same_digest(expected, header->table_digest);
}

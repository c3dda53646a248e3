/* Hypnoguard's header and chunk table, made by the input and then given a right MAC.
 *
 * The input is a bit to flip, the header's fields, two blocks, a USB controller and the chunks.
 */
#include "payload/hypnoguard/header.h"

#include <bearssl.h>

#include "firmware/cpu/x86.h"
#include "firmware/platform/physical.h"
#include "fuzz.h"
#include "payload/hypnoguard/layout.h"

enum {
    BLOCKS = 2,
    MOST_CHUNKS = 16,
    SLEEP_COUNT = 5
};

static const uint8_t key[HG_SEALING_KEY_SIZE] = {9};
static struct hg_header header;
static struct hg_chunk table[HG_CHUNKS_PER_BLOCK];

void *physical(uint64_t address, uint64_t size)
{
    return address < PHYSICAL_LIMIT && size <= PHYSICAL_LIMIT - address ? table : NULL;
}

/* Not hg_header_sign, which trusts the counts. */
static void sign(size_t chunks)
{
    br_sha256_context hash;
    br_hmac_key_context schedule;
    br_hmac_context mac;

    br_sha256_init(&hash);
    br_sha256_update(&hash, table, chunks * sizeof *table);
    br_sha256_out(&hash, header.table_digest);
    br_hmac_key_init(&schedule, &br_sha256_vtable, key, sizeof key);
    br_hmac_init(&mac, &schedule, 0);
    br_hmac_update(&mac, &header, offsetof(struct hg_header, mac));
    br_hmac_out(&mac, header.mac);
}

static bool apart(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
    return (unsigned __int128)a + a_size <= b || (unsigned __int128)b + b_size <= a;
}

static void require_harmless(uint64_t address, uint64_t size)
{
    REQUIRE((unsigned __int128)address + size <= PHYSICAL_LIMIT);
    REQUIRE(apart(address, size, HG_BASE, HG_REGION_SIZE));
    REQUIRE(apart(address, size, HG_LOW_BASE, HG_LOW_SIZE));
}

static void require_safe(void)
{
    REQUIRE(header.cipher < CIPHER_COUNT && header.waking_vector < 1 << 20);
    REQUIRE(header.pci.controller_count <= PCI_STATE_CONTROLLERS);
    if (header.pci.controller_count)
        require_harmless(header.pci.controllers[0].base, header.pci.controllers[0].size);
    for (uint32_t b = 0; b < header.block_count; b++) {
        require_harmless(header.blocks[b], HG_BLOCK_BYTES);
        if (header.pci.controller_count)
            REQUIRE(apart(header.pci.controllers[0].base, header.pci.controllers[0].size,
                          header.blocks[b], HG_BLOCK_BYTES));
    }
    for (uint32_t i = 0; i < header.chunk_count; i++) {
        require_harmless(table[i].address, table[i].size);
        for (uint32_t j = 0; j < i; j++)
            REQUIRE(apart(table[i].address, table[i].size, table[j].address, table[j].size));
        for (uint32_t b = 0; b < header.block_count; b++)
            REQUIRE(apart(table[i].address, table[i].size, header.blocks[b], HG_BLOCK_BYTES));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    unsigned bit = TAKE(&input, uint16_t);

    header = (struct hg_header){.sleep_count = SLEEP_COUNT};
    header.cipher = TAKE(&input, uint32_t);
    header.waking_vector = TAKE(&input, uint32_t);
    header.chunk_count = TAKE(&input, uint32_t);
    header.block_count = TAKE(&input, uint32_t);
    take(&input, header.blocks, BLOCKS * sizeof *header.blocks);
    header.pci.controller_count = TAKE(&input, uint32_t);
    take(&input, header.pci.controllers, sizeof *header.pci.controllers);
    for (size_t i = 0; i < MOST_CHUNKS; i++) {
        table[i] = (struct hg_chunk){.address = TAKE(&input, uint64_t)};
        table[i].size = TAKE(&input, uint64_t);
    }
    sign(header.chunk_count < MOST_CHUNKS ? header.chunk_count : MOST_CHUNKS);

    if (!hg_header_verify(&header, key, SLEEP_COUNT)) {
        REACHED("authentic but unsafe");
        return 0;
    }
    REACHED("accepted");
    require_safe();
    REQUIRE(!hg_header_verify(&header, key, SLEEP_COUNT + 1));

    size_t place = bit / 8 % (sizeof header + header.chunk_count * sizeof *table);
    uint8_t *byte = place < sizeof header ? (uint8_t *)&header + place
                                          : (uint8_t *)table + place - sizeof header;
    *byte ^= 1 << bit % 8;
    REQUIRE(!hg_header_verify(&header, key, SLEEP_COUNT));
    return 0;
}

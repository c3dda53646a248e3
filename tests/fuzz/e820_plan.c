/* Memory maps, through the plan of what a sleep seals, against a map painted kibibyte by kibibyte.
 *
 * The input is a selection pattern, the table's place, and ranges: a kind, then base and size in
 * KiB, or in bytes if the kind says so.
 */
#include "firmware/cpu/x86.h"
#include "firmware/platform/physical.h"
#include "fuzz.h"
#include "payload/hypnoguard/layout.h"
#include "payload/hypnoguard/plan.h"

enum {
    KIB = 1024,
    PAINTED_KIB = 1 << 15,
    PAGES = PAINTED_KIB / 4,
    MOST_RANGES = 12
};
enum {
    KIND_TYPE = 3,
    KIND_IN_BYTES = 0x80
};

static struct hg_request request;
static struct hg_header header;
static struct hg_chunk table[HG_CHUNKS_PER_BLOCK];

void *physical(uint64_t address, uint64_t size)
{
    if (address >= PHYSICAL_LIMIT || size > PHYSICAL_LIMIT - address)
        return NULL;
    return address == request.blocks[0] ? table : (void *)1; /* RAM itself must not be touched */
}

static void compare_with_painted_map(void)
{
    static uint8_t painted[PAINTED_KIB], sealed[PAGES];
    const struct e820_range spared[] = {{0, PAGE_SIZE, 0},
                                        {0xa0000, 0x60000, 0},
                                        {HG_LOW_BASE, HG_LOW_SIZE, 0},
                                        {HG_BASE, HG_REGION_SIZE, 0},
                                        {request.blocks[0], HG_BLOCK_BYTES, 0}};
    static uint8_t wanted[PAGES];

    memset(painted, 0, sizeof painted);
    for (int usable = 1; usable >= 0; usable--)
        for (size_t i = 0; i < request.map_count; i++)
            if ((request.map[i].type == E820_USABLE) == usable)
                memset(painted + request.map[i].base / KIB, usable, request.map[i].size / KIB);
    for (size_t i = 0; i < ARRAY_SIZE(spared); i++)
        memset(painted + spared[i].base / KIB, 0, spared[i].size / KIB);
    for (size_t page = 0; page < PAGES; page++)
        wanted[page] = painted[4 * page] & painted[4 * page + 1] & painted[4 * page + 2] &
                       painted[4 * page + 3] &
                       (request.selected ? request.selected[page / 64] >> page % 64 : 1);

    memset(sealed, 0, sizeof sealed);
    for (uint32_t i = 0; i < header.chunk_count; i++)
        memset(sealed + table[i].address / PAGE_SIZE, 1, table[i].size / PAGE_SIZE);
    REQUIRE(!memcmp(sealed, wanted, PAGES));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint64_t selection[PAGES / 64];
    struct input input = {data, size};
    uint64_t pattern = TAKE(&input, uint64_t);
    bool paintable = true;

    request = (struct hg_request){.block_count = 1};
    request.blocks[0] = 0x1000000 + TAKE(&input, uint8_t) * PAGE_SIZE;
    while (input.size && request.map_count < MOST_RANGES) {
        struct e820_range *range = &request.map[request.map_count++];
        uint8_t kind = TAKE(&input, uint8_t);
        bool in_bytes = kind & KIND_IN_BYTES;
        range->type = kind & KIND_TYPE;
        range->base =
            in_bytes ? TAKE(&input, uint64_t) : TAKE(&input, uint16_t) % (PAINTED_KIB / 2) * KIB;
        range->size =
            in_bytes ? TAKE(&input, uint64_t) : TAKE(&input, uint16_t) % (PAINTED_KIB / 2) * KIB;
        paintable &= !in_bytes;
    }
    if (pattern && paintable) {
        for (size_t i = 0; i < ARRAY_SIZE(selection); i++)
            selection[i] = pattern;
        request.selected = selection;
        request.selected_bits = PAGES;
    }

    header = (struct hg_header){.waking_vector = 1};
    const char *refusal = hg_plan(&header, &request);
    if (refusal) {
        REACHED("a refusal");
    } else {
        REQUIRE(hg_header_is_safe(&header)); /* or the machine would never wake */
        if (table[header.chunk_count - 1].address >> 32)
            REACHED("RAM above 4 GiB");
    }
    if (paintable) {
        REQUIRE(!refusal || !header.chunk_count);
        compare_with_painted_map();
        if (request.selected && header.chunk_count)
            REACHED("a selection");
    }
    return 0;
}

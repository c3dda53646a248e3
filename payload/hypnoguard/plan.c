#include "payload/hypnoguard/plan.h"

#include "firmware/cpu/x86.h"
#include "firmware/platform/physical.h"
#include "payload/hypnoguard/layout.h"

/* What stays in the clear even where the map calls it usable. */
static const struct e820_range spared[] = {
    {0, PAGE_SIZE, E820_RESERVED},     /* the firmware's stack during resume */
    {0xa0000, 0x60000, E820_RESERVED}, /* video memory and the firmware itself */
    {HG_LOW_BASE, HG_LOW_SIZE, E820_RESERVED},
    {HG_BASE, HG_REGION_SIZE, E820_RESERVED},
};

static bool is_selected(const struct hg_request *request, uint64_t address)
{
    uint64_t page = address / PAGE_SIZE;

    return !request->selected ||
           (page < request->selected_bits && request->selected[page / 64] >> page % 64 & 1);
}

/* Chunks end at multiples of their greatest size, and wherever the selection does. */
static bool add_chunks(struct hg_header *header, const struct hg_request *request,
                       struct e820_range run)
{
    struct hg_chunk *chunk = NULL;

    for (uint64_t address = run.base; address < run.base + run.size; address += PAGE_SIZE) {
        if (!is_selected(request, address)) {
            chunk = NULL;
            continue;
        }
        if (!chunk || address % HG_CHUNK_SIZE == 0) {
            if (header->chunk_count == header->block_count * HG_CHUNKS_PER_BLOCK)
                return false;
            chunk = hg_chunk(header, header->chunk_count++);
            *chunk = (struct hg_chunk){.address = address};
        }
        chunk->size += PAGE_SIZE;
    }
    return true;
}

const char *hg_plan(struct hg_header *header, const struct hg_request *request)
{
    struct e820_range map[HG_MOST_MAP_RANGES + ARRAY_SIZE(spared) + HG_MOST_BLOCKS], run = {0};
    size_t count = 0;

    if (request->map_count > HG_MOST_MAP_RANGES || !e820_is_valid(request->map, request->map_count))
        return "the memory map is malformed";
    if (request->block_count > HG_MOST_BLOCKS)
        return "the chunk table is too large";

    header->chunk_count = 0;
    header->block_count = request->block_count;
    for (size_t i = 0; i < request->map_count; i++)
        map[count++] = request->map[i];
    for (size_t i = 0; i < ARRAY_SIZE(spared); i++)
        map[count++] = spared[i];
    for (size_t i = 0; i < request->block_count; i++) {
        if (!physical(request->blocks[i], HG_BLOCK_BYTES))
            return "the chunk table is out of the payload's reach";
        header->blocks[i] = request->blocks[i];
        map[count++] = (struct e820_range){request->blocks[i], HG_BLOCK_BYTES, E820_RESERVED};
    }

    while (e820_next_usable(map, count, run.base + run.size, &run)) {
        if (!physical(run.base, run.size))
            return "there is RAM above 1 TiB, out of the payload's reach";
        if (!add_chunks(header, request, run))
            return "the memory to seal is in more pieces than the chunk table holds";
    }
    return header->chunk_count ? NULL : "the memory map has no RAM to seal";
}

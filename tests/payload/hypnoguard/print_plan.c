/* Reads "first last type" in hex, a range a line, and prints the shipped planner's chunks. */
#include <inttypes.h>
#include <stdio.h>

#include "firmware/platform/physical.h"
#include "payload/hypnoguard/plan.h"

#define TABLE  0x4000000
#define BLOCKS 4

static uint8_t table[BLOCKS * HG_BLOCK_BYTES];

/* The planner touches only its table; of other memory it asks just whether it is in reach. */
void *physical(uint64_t address, uint64_t size)
{
    if (address >= TABLE && address + size <= TABLE + sizeof(table))
        return table + (address - TABLE);
    return address + size <= PHYSICAL_LIMIT ? table : NULL;
}

int main(void)
{
    static struct hg_request request;
    static struct hg_header header = {.waking_vector = 0x9a000};
    uint64_t first, last;
    uint32_t type;

    while (scanf("%" SCNx64 "%" SCNx64 "%" SCNx32, &first, &last, &type) == 3)
        request.map[request.map_count++] = (struct e820_range){first, last + 1 - first, type};
    for (; request.block_count < BLOCKS; request.block_count++)
        request.blocks[request.block_count] = TABLE + request.block_count * HG_BLOCK_BYTES;

    const char *refusal = hg_plan(&header, &request);
    if (refusal || !hg_header_is_safe(&header))
        return fputs(refusal ?: "unsafe", stderr), 1;
    for (uint32_t i = 0; i < header.chunk_count; i++)
        printf("%" PRIu64 " %" PRIu64 "\n", hg_chunk(&header, i)->address,
               hg_chunk(&header, i)->size);
}

/* Physical memory, as parsers reach it. On the host, tests provide their own. */
#pragma once

/* Long mode maps this much one to one. */
#define PHYSICAL_LIMIT 0x10000000000

#ifndef __ASSEMBLER__
#include "firmware/lib/types.h"

/* NULL if any of the range is out of reach. */
void *physical(uint64_t address, uint64_t size);

/* Neither range may wrap around. */
static inline bool ranges_overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
    return a < b + b_size && b < a + a_size;
}
#endif

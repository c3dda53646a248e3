/* The system's address map (ACPI 6.5, chapter 15). */
#pragma once
#include "firmware/lib/types.h"

#define E820_USABLE   1
#define E820_RESERVED 2

struct e820_range {
    uint64_t base, size;
    uint32_t type;
};

/* False if a range ends before it starts. Ranges may come in any order, and may overlap. */
bool e820_is_valid(const struct e820_range *map, size_t count);

/*
 * Finds the lowest run of whole pages, at or above `from`, that is usable and that no other kind
 * of range touches. The map must be valid.
 */
bool e820_next_usable(const struct e820_range *map, size_t count, uint64_t from,
                      struct e820_range *run);

/* Hash tables that need no lock. The trace plugin uses them too. */
#pragma once
#include <stdint.h>

#define MAX_PROBES 32

/* Fibonacci hashing, to a number of `bits` bits. */
static inline uint32_t hash(uint64_t key, unsigned bits)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* A key's lasting index in an open hash table, or 0 if the table is too full. */
static inline uint32_t intern(uint64_t *table, unsigned bits, uint64_t key)
{
    uint32_t index = hash(key, bits);
    for (int probe = 0; probe < MAX_PROBES; probe++, index = (index + 1) & ((1 << bits) - 1)) {
        if (index == 0)
            continue;
        uint64_t held = table[index] ?: __sync_val_compare_and_swap(&table[index], 0, key);
        if (held == 0 || held == key)
            return index;
    }
    return 0;
}

#include "firmware/platform/e820.h"

#include "firmware/cpu/x86.h"

#define NOWHERE UINT64_MAX

bool e820_is_valid(const struct e820_range *map, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (map[i].size >= NOWHERE - map[i].base)
            return false;
    return true;
}

static bool is_usable(const struct e820_range *map, size_t count, uint64_t address)
{
    bool usable = false;

    for (size_t i = 0; i < count; i++) {
        if (address < map[i].base || address - map[i].base >= map[i].size)
            continue;
        if (map[i].type != E820_USABLE)
            return false;
        usable = true;
    }
    return usable;
}

static uint64_t next_boundary(const struct e820_range *map, size_t count, uint64_t address)
{
    uint64_t next = NOWHERE;

    for (size_t i = 0; i < count; i++) {
        uint64_t edge = map[i].base > address ? map[i].base : map[i].base + map[i].size;
        if (edge > address && edge < next)
            next = edge;
    }
    return next;
}

static uint64_t skip(const struct e820_range *map, size_t count, uint64_t address, bool usable)
{
    while (address != NOWHERE && is_usable(map, count, address) == usable)
        address = next_boundary(map, count, address);
    return address;
}

bool e820_next_usable(const struct e820_range *map, size_t count, uint64_t from,
                      struct e820_range *run)
{
    uint64_t start, end = from;

    while ((start = skip(map, count, end, false)) != NOWHERE) {
        end = skip(map, count, start, true);
        uint64_t first = start / PAGE_SIZE + (start % PAGE_SIZE != 0), last = end / PAGE_SIZE;
        if (first < last) {
            *run = (struct e820_range){first * PAGE_SIZE, (last - first) * PAGE_SIZE, E820_USABLE};
            return true;
        }
    }
    return false;
}

#include "firmware/platform/physical.h"

void *physical(uint64_t address, uint64_t size)
{
    return address < PHYSICAL_LIMIT && size <= PHYSICAL_LIMIT - address ? (void *)address : NULL;
}

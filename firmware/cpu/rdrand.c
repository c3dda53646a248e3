#include "firmware/cpu/rdrand.h"

#include "firmware/cpu/x86.h"

#define TRIES 10

static bool draw(uint32_t *value)
{
    bool valid = false;

    /* Some AMD processors report success with all ones after S3. */
    for (int i = 0; i < TRIES && (!valid || *value == UINT32_MAX); i++)
        __asm__ volatile("rdrand %0" : "=r"(*value), "=@ccc"(valid));
    return valid && *value != UINT32_MAX;
}

bool rdrand_fill(void *buffer, size_t size)
{
    if (!(cpuid(CPUID_FEATURES).ecx & CPUID_ECX_RDRAND))
        return false;
    for (size_t i = 0; i < size; i++) {
        uint32_t value;
        if (!draw(&value))
            return false;
        ((uint8_t *)buffer)[i] = value;
    }
    return true;
}

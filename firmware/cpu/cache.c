#include "firmware/cpu/cache.h"

#include <stdint.h>

#include "firmware/lib/string.h"

#define CACHE_LINE 64 /* on every x86-64 CPU */

/* APM volume 3, CLFLUSH: only MFENCE orders it, after the stores and before what follows. */
static void flush(uintptr_t start, size_t size)
{
    __asm__ volatile("mfence" : : : "memory");
    for (uintptr_t line = start & -CACHE_LINE; line < start + size; line += CACHE_LINE)
        __asm__ volatile("clflush (%0)" : : "r"(line) : "memory");
    __asm__ volatile("mfence" : : : "memory");
}

void wipe_and_flush(void *secret, size_t size)
{
    wipe(secret, size);
    flush((uintptr_t)secret, size);
}

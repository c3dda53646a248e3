/* Wipes that reach DRAM. After a plain one, the zeros can sit in a cache for any length of time. */
#pragma once
#include <stddef.h>

/* Returns once the zeros have been written back from every core's caches. */
void wipe_and_flush(void *secret, size_t size);

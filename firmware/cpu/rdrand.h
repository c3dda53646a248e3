/* The CPU's random generator. */
#pragma once
#include "firmware/lib/types.h"

/* False if the CPU has none, or it stays exhausted. */
bool rdrand_fill(void *buffer, size_t size);

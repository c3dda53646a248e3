/* The variable-range MTRRs (APM 7.7.2) in which the key is parked. */
#pragma once

#define MSR_MTRR_CAPABILITIES 0x0fe
#define MTRR_PAIR_COUNT       0xff
#define MSR_MTRR_PAIRS        0x200
#define MTRR_MASK_VALID       0x800

/* Only address bits can be written, and every CPU has those from 12 to 35. */
#define PARK_SHIFT      12
#define PARK_BITS       22
#define PARK_PIECES     3 /* of each debug register */
#define PARK_FIRST_PAIR 2
#define PARK_END_PAIR   8

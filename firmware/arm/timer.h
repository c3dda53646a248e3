/* The core's timer and its cycle counter. */
#pragma once
#include "firmware/lib/types.h"

/* Raises IRQ_TIMER from then on, until the next call of either function. */
void timer_start(unsigned milliseconds);
void timer_stop(void);

void cycles_init(void);
/* The hardware counts in 32 bits, so this must be called at least once in 2^32 cycles. */
uint64_t cycles(void);

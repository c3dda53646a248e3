/* Waiting, by the 8254 timer: it needs no table from RAM, which a payload could not trust. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

void clock_delay_us(uint32_t microseconds);

#define CLOCK_POLL_US 50

/* Polls a condition for at least the given time, and tells whether it came true. */
#define CLOCK_WAIT(condition, milliseconds)                                                        \
    ({                                                                                             \
        uint32_t polls_ = (milliseconds) * (1000 / CLOCK_POLL_US);                                 \
        bool met_;                                                                                 \
        while (!(met_ = (condition)) && polls_--)                                                  \
            clock_delay_us(CLOCK_POLL_US);                                                         \
        met_;                                                                                      \
    })

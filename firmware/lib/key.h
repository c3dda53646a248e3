/* What every keyboard driver reports. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct key_event {
    uint8_t code; /* below 128, numbered as in Linux's input-event-codes.h */
    bool pressed;
};

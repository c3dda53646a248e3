/* Long mode's table of interrupt gates (APM 4.8.4). */
#pragma once
#include "firmware/boot/long_mode.h"
#include "firmware/lib/types.h"

#define INTERRUPT_GATE 0x8e00

struct gate {
    uint16_t offset_low, selector, type, offset_middle;
    uint64_t offset_high;
};

static inline struct gate interrupt_gate(uintptr_t handler)
{
    return (struct gate){handler, SELECTOR_CODE64, INTERRUPT_GATE, handler >> 16, handler >> 32};
}

static inline void load_gates(const struct gate *gates, size_t count)
{
    struct __attribute__((packed)) {
        uint16_t limit;
        const struct gate *base;
    } pointer = {count * sizeof(*gates) - 1, gates};

    __asm__ volatile("lidt %0" : : "m"(pointer) : "memory");
}

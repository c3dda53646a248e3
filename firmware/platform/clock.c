#include "firmware/platform/clock.h"

#include "firmware/cpu/x86.h"

/* Intel ICH9 datasheet, 13.3 (timer) and 13.7.1 (NMI status and control). */
#define PIT_COUNTER2     0x42
#define PIT_CONTROL      0x43
#define PIT_ONE_SHOT2    0xb0 /* counter 2, low byte then high byte, mode 0 */
#define PIT_HZ           1193182ull
#define NMI_SC           0x61
#define NMI_SC_GATE2     0x01
#define NMI_SC_NMI_MASKS 0x0c
#define NMI_SC_OUT2      0x20

void clock_delay_us(uint32_t microseconds)
{
    uint64_t ticks = microseconds * PIT_HZ / 1000000 + 1;

    outb(NMI_SC, (inb(NMI_SC) & NMI_SC_NMI_MASKS) | NMI_SC_GATE2);
    while (ticks) {
        uint16_t step = ticks < UINT16_MAX ? ticks : UINT16_MAX;
        outb(PIT_CONTROL, PIT_ONE_SHOT2);
        outb(PIT_COUNTER2, step);
        outb(PIT_COUNTER2, step >> 8);
        while (!(inb(NMI_SC) & NMI_SC_OUT2))
            cpu_relax();
        ticks -= step;
    }
}

#include "payload/hypercrypt/svm/idle.h"

#include "firmware/platform/clock.h"
#include "payload/hypercrypt/boot.h"
#include "payload/hypercrypt/paging/window.h"
#include "payload/hypercrypt/svm/x2apic.h"

#define MEASUREMENTS    8
#define NAPS_PER_PERIOD 4

/*
 * Time in which a core works counts this much less. If pages left faster than faults can fetch
 * them, a guest whose work fits the window would never get all of it in.
 */
#define BUSY_DISCOUNT 16

static uint64_t period_in_tsc, nap_in_ticks;
static _Atomic uint64_t next_drain;

/* A measurement can only come out too long, so the shortest is the best. */
void idle_prepare(void)
{
    uint64_t tsc_per_ms = UINT64_MAX, ticks_per_ms = UINT64_MAX;

    wrmsr(X2APIC_TIMER, LVT_MASKED);
    wrmsr(X2APIC_TIMER_DIVIDE, TIMER_DIVIDE_BY_1);
    for (unsigned i = 0; i < MEASUREMENTS; i++) {
        uint64_t start = __builtin_ia32_rdtsc();
        wrmsr(X2APIC_TIMER_INITIAL, UINT32_MAX);
        clock_delay_us(1000);
        uint64_t ticks = UINT32_MAX - rdmsr(X2APIC_TIMER_CURRENT);
        uint64_t tsc = __builtin_ia32_rdtsc() - start;
        tsc_per_ms = tsc < tsc_per_ms ? tsc : tsc_per_ms;
        ticks_per_ms = ticks < ticks_per_ms ? ticks : ticks_per_ms;
    }
    wrmsr(X2APIC_TIMER_INITIAL, 0);
    period_in_tsc = tsc_per_ms * boot.options.drain;
    nap_in_ticks = ticks_per_ms * boot.options.drain / NAPS_PER_PERIOD;
}

static uint64_t drain_time(void)
{
    uint64_t idle = cores_idle_time;

    return idle + (__builtin_ia32_rdtsc() - idle) / BUSY_DISCOUNT;
}

bool idle_drain(void)
{
    if (!boot.options.drain || !hypercrypt_status.resident)
        return false;
    if (drain_time() >= next_drain) {
        cores_lock();
        uint64_t now = drain_time();
        if (now >= next_drain) {
            window_drain(now, period_in_tsc);
            next_drain = now + period_in_tsc / NAPS_PER_PERIOD;
        }
        cores_unlock();
    }
    return hypercrypt_status.resident;
}

static uint32_t nap_at_guest_rate(void)
{
    uint32_t code = rdmsr(X2APIC_TIMER_DIVIDE); /* APM 16.4.1: bits 3, 1 and 0 */
    uint64_t ticks = nap_in_ticks >> (((code >> 1 & 4) | (code & 3)) + 1) % 8;

    return ticks < UINT32_MAX ? ticks + 1 : UINT32_MAX;
}

/*
 * An idle guest may sleep for seconds, and owns every timer. So borrow its one-shot timer for a
 * nap, and give it back with the time that is left. Returns the vector of an interrupt for the
 * guest.
 */
static uint8_t nap(struct core *self)
{
    uint32_t timer = rdmsr(X2APIC_TIMER), ticks = nap_at_guest_rate();
    uint32_t left = rdmsr(X2APIC_TIMER_CURRENT);
    bool stopped = timer & LVT_MASKED;

    if (timer & TIMER_MODE || (timer & TIMER_VECTOR) < VECTOR_FIRST_INTERRUPT ||
        (stopped ? left : left <= ticks))
        return core_halt(self, true);

    /* In this order: a count that runs out before the vector is written never interrupts. */
    wrmsr(X2APIC_TIMER, timer & ~LVT_MASKED);
    wrmsr(X2APIC_TIMER_INITIAL, ticks);
    uint8_t vector = core_halt(self, true);
    uint32_t unused = rdmsr(X2APIC_TIMER_CURRENT);
    wrmsr(X2APIC_TIMER, timer);
    wrmsr(X2APIC_TIMER_INITIAL, stopped ? 0 : left - ticks + unused);
    if (unused || vector != (timer & TIMER_VECTOR))
        return vector;
    wrmsr(X2APIC_EOI, 0);
    return 0;
}

void idle(struct core *self)
{
    bool interrupts = self->vmcb.rflags & RFLAGS_IF;

    for (;;) {
        bool draining = idle_drain(); /* first, because waiting for the lock takes our NMIs */
        if (self->guest_nmi || self->start != CORE_RUNS)
            return;
        uint8_t vector = draining && interrupts ? nap(self) : core_halt(self, interrupts);
        if (vector) {
            self->vmcb.event = EVENT_VALID | EVENT_INTERRUPT | vector;
            return;
        }
    }
}

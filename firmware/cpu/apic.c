#include "firmware/cpu/apic.h"

#include "firmware/cpu/x86.h"
#include "firmware/platform/clock.h"

#define MSR_X2APIC_ICR 0x830

/* Intel MultiProcessor Specification 1.4, B.4. */
#define INIT_DELAY_US    10000
#define STARTUP_DELAY_US 200
#define SEND_TIMEOUT_MS  100

static void send_to_others(uint32_t command)
{
    command |= ICR_OTHERS | ICR_ASSERT;
    if (rdmsr(MSR_APIC_BASE) & APIC_BASE_X2APIC) {
        wrmsr(MSR_X2APIC_ICR, command);
        return;
    }
    /* Whoever ran before us may have moved the APIC over our memory, or turned it off. */
    wrmsr(MSR_APIC_BASE,
          APIC_DEFAULT_BASE | APIC_BASE_ENABLE | (rdmsr(MSR_APIC_BASE) & (PAGE_SIZE - 1)));
    mmio_write32(APIC_DEFAULT_BASE + APIC_ICR, command);
    CLOCK_WAIT(!(mmio_read32(APIC_DEFAULT_BASE + APIC_ICR) & ICR_PENDING), SEND_TIMEOUT_MS);
}

void apic_stop_others(void)
{
    send_to_others(ICR_INIT);
    clock_delay_us(INIT_DELAY_US);
}

void apic_start_others(uintptr_t page)
{
    send_to_others(ICR_STARTUP | page / PAGE_SIZE);
    clock_delay_us(STARTUP_DELAY_US);
    send_to_others(ICR_STARTUP | page / PAGE_SIZE);
}

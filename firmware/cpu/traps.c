#include "firmware/cpu/traps.h"

#include "firmware/cpu/idt.h"

/* APM 8.2. */
#define EXCEPTIONS 32
#define VECTOR_NMI 2

static struct gate gates[EXCEPTIONS];

__attribute__((naked)) static void ignore(void)
{
    __asm__("iretq");
}

void traps_start(void)
{
    for (int vector = 0; vector < EXCEPTIONS; vector++) {
        uintptr_t handler = (uintptr_t)(vector == VECTOR_NMI ? ignore : trap_fatal);
        gates[vector] = interrupt_gate(handler);
    }
    traps_join();
}

void traps_join(void)
{
    load_gates(gates, ARRAY_SIZE(gates));
}

/* Stands in for the firmware's table, because here an NMI or an interrupt ends a halt. */
#include "firmware/cpu/traps.h"

#include "firmware/cpu/idt.h"
#include "payload/hypercrypt/paging/window.h"
#include "payload/hypercrypt/status.h"
#include "payload/hypercrypt/svm/switch.h"

static struct gate gates[VECTORS];

void trap_fatal(void)
{
    cores_seize(); /* another core may be decrypting a page */
    window_abandon();
    say("stopped: an exception in the hypervisor", 0);
    halt_forever();
}

void traps_start(void)
{
    for (int vector = 0; vector < VECTORS; vector++) {
        uintptr_t handler = vector == VECTOR_NMI ? (uintptr_t)switch_nmi : (uintptr_t)trap_fatal;
        if (vector >= VECTOR_FIRST_INTERRUPT)
            handler = (uintptr_t)switch_stubs[vector - VECTOR_FIRST_INTERRUPT];
        gates[vector] = interrupt_gate(handler);
    }
    traps_join();
}

void traps_join(void)
{
    load_gates(gates, ARRAY_SIZE(gates));
}

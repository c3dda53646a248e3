/* The guest's CPUs: their state, and the loop that answers their exits. */
#pragma once
#include "payload/hypercrypt/svm/cores.h"

/* Puts a virtual CPU in real mode, as after INIT. */
void vcpu_reset(struct core *self);

_Noreturn void vcpu_run(struct core *self);

/* The exits with a file of their own. False raises a general-protection fault in the guest. */
void emulate_cpuid(struct core *self);
bool emulate_msr(struct core *self);
bool emulate_port(struct core *self); /* the caller of these two holds the lock */
bool emulate_debug_register(struct core *self);

/* Each builds the map of what is intercepted, before the guest runs, and returns its address. */
uintptr_t msr_map(void);
uintptr_t port_map(void);

/* Builds those maps. */
void vcpus_prepare(void);

/* Restarts the machine with an empty window. The caller holds the lock. */
_Noreturn void reset_machine(void);

/*
 * The guest programs the real I/O APIC and local APICs, but may have neither send an INIT, which
 * would take a core out of the hypervisor, nor an SMI.
 */
#pragma once
#include "payload/hypercrypt/svm/cores.h"

/* Lets the I/O APIC's messages through the IOMMU, and the guest read its registers. */
void interrupts_prepare(void);

/* The low word of a redirection entry or local vector, masked if it would send either. */
uint32_t interrupts_tamed(uint32_t entry);

/* Carries out the write that has faulted, if it is to the I/O APIC. The caller holds the lock. */
bool interrupts_write(struct core *self, uint64_t address);

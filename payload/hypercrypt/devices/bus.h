/*
 * The PCI bus that the guest sees: the chipset, the display, and each disk and network card as a
 * legacy virtio device. All else is hidden and switched off. No write reaches the hardware.
 */
#pragma once
#include "payload/hypercrypt/status.h"

void bus_prepare(void);

/* `address` is what the guest last wrote to the address port. */
uint32_t bus_read(uint32_t address);
void bus_write(uint32_t address, uint32_t value);

/* Keeps the guest from all the memory that a real function decodes. It must be switched off. */
void bus_forbid_bars(uint16_t function);

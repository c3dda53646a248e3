/* Found before the real header, so that the USB driver's register accesses go to a harness. */
#pragma once
#include <stdint.h>

uint32_t mmio_read32(uintptr_t address);
void mmio_write32(uintptr_t address, uint32_t value);

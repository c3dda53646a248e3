/* Stopping and starting the other cores, through the local APIC (APM 16.5). */
#pragma once

#define MSR_APIC_BASE     0x1b
#define APIC_BASE_X2APIC  0x400
#define APIC_BASE_ENABLE  0x800
#define APIC_DEFAULT_BASE 0xfee00000
#define APIC_ICR          0x300
#define ICR_INIT          0x00500
#define ICR_STARTUP       0x00600
#define ICR_PENDING       0x01000
#define ICR_ASSERT        0x04000
#define ICR_OTHERS        0xc0000

#ifndef __ASSEMBLER__
#include <stdint.h>

/* Holds every other core in INIT. */
void apic_stop_others(void);

/* Starts the cores that are in INIT, in real mode at the start of a page. */
void apic_start_others(uintptr_t page);
#endif

/* The i.MX 6UltraLite's memory map and interrupts, as QEMU's include/hw/arm/fsl-imx6ul.h has them.
 */
#pragma once

#define PAGE_SIZE    4096
#define SECTION_SIZE 0x100000

#define CHIP_RAM      0x00900000
#define CHIP_RAM_SIZE 0x20000
#define GIC_BASE      0x00a00000
#define UART_BASE     0x02020000
#define DRAM_BASE     0x80000000

#define IRQ_TIMER 27 /* The core's virtual timer. */
#define IRQ_UART  (32 + 26)

/* The last page of on-chip RAM, in which the loader leaves a struct handover. */
#define HANDOVER (CHIP_RAM + CHIP_RAM_SIZE - PAGE_SIZE)

#ifndef __ASSEMBLER__
#include "firmware/lib/types.h"

/* Stands in for the chip's fuses and its random-number generator. emu/arm/machine.py writes it. */
struct handover {
    uint8_t device_key[16];
    uint8_t entropy[32]; /* New at every start. */
};

/* From chip.lds.S; both are page boundaries. */
extern char chip_text_end[], chip_program_end[];

#define MMIO(address) (*(volatile uint32_t *)(address))
#endif

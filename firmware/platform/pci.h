/* PCI configuration space, through the I/O ports (PCI Local Bus 3.0, 3.2.2.3.2 and chapter 6). */
#pragma once
#include <stdint.h>

#define PCI_VENDOR          0x00
#define PCI_COMMAND         0x04
#define PCI_COMMAND_IO      0x0001
#define PCI_COMMAND_MEMORY  0x0002
#define PCI_COMMAND_MASTER  0x0004
#define PCI_CLASS           0x08 /* class, subclass and interface in the top three bytes */
#define PCI_HEADER_TYPE     0x0e
#define PCI_HEADER_MULTI    0x80
#define PCI_BAR0            0x10
#define PCI_BAR_IO          0x1
#define PCI_BAR_WIDE        0x4
#define PCI_BAR_FLAGS       0xfu
#define PCI_CAPABILITY_LIST 0x34

#define PCI_NONE (-1)

/* A function is named by its requester ID: bus << 8 | device << 3 | function. */
uint32_t pci_read32(uint16_t function, uint8_t offset);
uint16_t pci_read16(uint16_t function, uint8_t offset);
uint8_t pci_read8(uint16_t function, uint8_t offset);
void pci_write32(uint16_t function, uint8_t offset, uint32_t value);
void pci_write16(uint16_t function, uint8_t offset, uint16_t value);

/* The next function that is present. Start from PCI_NONE, which also marks the end. */
int pci_next(int function);

/*
 * Takes Bus Master Enable from every function. A hostile card may ignore its own, but the bridge
 * above it then forwards none of its requests.
 */
void pci_stop_masters(void);

/* Where a memory BAR starts. A wide one takes the next BAR's place too. */
uint64_t pci_bar_address(uint16_t function, unsigned number);

/* The offset of a capability, or 0. */
uint8_t pci_find_capability(uint16_t function, uint8_t id);

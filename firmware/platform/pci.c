#include "firmware/platform/pci.h"

#include "firmware/cpu/x86.h"

#define CONFIG_ADDRESS    0xcf8
#define CONFIG_DATA       0xcfc
#define CONFIG_ENABLE     0x80000000u
#define NO_VENDOR         0xffff
#define FUNCTION_BITS     7
#define MOST_CAPABILITIES 48

static uint16_t data_port(uint16_t function, uint8_t offset)
{
    outl(CONFIG_ADDRESS, CONFIG_ENABLE | function << 8 | (offset & ~3));
    return CONFIG_DATA + (offset & 3);
}

uint32_t pci_read32(uint16_t function, uint8_t offset)
{
    return inl(data_port(function, offset));
}

uint16_t pci_read16(uint16_t function, uint8_t offset)
{
    return inw(data_port(function, offset));
}

uint8_t pci_read8(uint16_t function, uint8_t offset)
{
    return inb(data_port(function, offset));
}

void pci_write32(uint16_t function, uint8_t offset, uint32_t value)
{
    outl(data_port(function, offset), value);
}

void pci_write16(uint16_t function, uint8_t offset, uint16_t value)
{
    outw(data_port(function, offset), value);
}

int pci_next(int function)
{
    while (++function <= UINT16_MAX) {
        int first = function & ~FUNCTION_BITS;
        bool device_ends = function == first
                               ? pci_read16(first, PCI_VENDOR) == NO_VENDOR
                               : !(pci_read8(first, PCI_HEADER_TYPE) & PCI_HEADER_MULTI);
        if (device_ends)
            function |= FUNCTION_BITS;
        else if (pci_read16(function, PCI_VENDOR) != NO_VENDOR)
            return function;
    }
    return PCI_NONE;
}

void pci_stop_masters(void)
{
    for (int f = pci_next(PCI_NONE); f != PCI_NONE; f = pci_next(f))
        pci_write16(f, PCI_COMMAND, pci_read16(f, PCI_COMMAND) & ~PCI_COMMAND_MASTER);
}

uint64_t pci_bar_address(uint16_t function, unsigned number)
{
    uint32_t low = pci_read32(function, PCI_BAR0 + 4 * number);
    uint64_t high = low & PCI_BAR_WIDE ? pci_read32(function, PCI_BAR0 + 4 * number + 4) : 0;

    return high << 32 | (low & ~PCI_BAR_FLAGS);
}

uint8_t pci_find_capability(uint16_t function, uint8_t id)
{
    uint8_t offset = pci_read8(function, PCI_CAPABILITY_LIST) & ~3;

    for (int i = 0; offset && i < MOST_CAPABILITIES; i++) {
        if (pci_read8(function, offset) == id)
            return offset;
        offset = pci_read8(function, offset + 1) & ~3;
    }
    return 0;
}

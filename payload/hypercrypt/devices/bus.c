/* Registers are those of PCI Local Bus 3.0, chapter 6, numbered here in 32-bit words. */
#include "payload/hypercrypt/devices/bus.h"

#include "firmware/drivers/virtio_spec.h"
#include "firmware/platform/pci.h"
#include "payload/hypercrypt/devices/proxy.h"
#include "payload/hypercrypt/paging/memory.h"

enum {
    WORD_ID,
    WORD_COMMAND,
    WORD_CLASS,
    WORD_BAR0 = 4,
    WORD_SUBSYSTEM = 11,
    WORD_ROM,
    WORD_INTERRUPT = 15,
    HEADER_WORDS
};

#define BARS 6

#define CLASS_DISPLAY     0x0300
#define CLASS_HOST_BRIDGE 0x0600
#define CLASS_ISA_BRIDGE  0x0601
#define CLASS_IOMMU       0x0806

#define ADDRESS_ENABLE 0x80000000u
#define MOST_VISIBLE   16

/* VIRTIO 1.2, 4.1.2: a legacy device has revision 0, and its type as its subsystem. */
#define LEGACY_FIRST_ID 0x1000
#define REVISION        0xffu

/* AMD IOMMU specification, 3.2. */
#define CAPABILITY_IOMMU 0x0f
#define IOMMU_BASE       4
#define IOMMU_SIZE       0x4000u

/* Intel 3 Series datasheet, 5.1.16: the window onto all configuration space. */
#define HOST_PCIEXBAR 0x60

/* IA-PC HPET 1.0a, 2.3.10: a timer's interrupt can be a write of any word to any address. */
#define HPET_REGISTERS 0xfed00000

static struct view {
    uint16_t function;
    bool is_real; /* so that what follows the header is read from the hardware */
    uint32_t header[HEADER_WORDS], writable[HEADER_WORDS];
} views[MOST_VISIBLE];
static size_t view_count;

/* The bits that can be written. The function must not be decoding. */
static uint32_t probe_bar(uint16_t function, unsigned number)
{
    uint8_t offset = PCI_BAR0 + 4 * number;
    uint32_t value = pci_read32(function, offset);

    pci_write32(function, offset, UINT32_MAX);
    uint32_t ones = pci_read32(function, offset);
    pci_write32(function, offset, 0);
    ones &= ~pci_read32(function, offset);
    pci_write32(function, offset, value);
    return ones;
}

void bus_forbid_bars(uint16_t function)
{
    for (unsigned bar = 0; bar < BARS; bar++) {
        uint32_t flags = pci_read32(function, PCI_BAR0 + 4 * bar), size = -probe_bar(function, bar);
        if (flags & PCI_BAR_IO || !size)
            continue;
        memory_forbid((struct span){pci_bar_address(function, bar), size});
        bar += !!(flags & PCI_BAR_WIDE);
    }
}

static struct view *add_view(uint16_t function)
{
    if (view_count == MOST_VISIBLE)
        refuse("the guest would see over # PCI functions", MOST_VISIBLE);
    views[view_count].function = function;
    return &views[view_count++];
}

/* The guest can size a BAR, but not move it. */
static void show(uint16_t function)
{
    struct view *view = add_view(function);

    view->is_real = true;
    for (unsigned word = 0; word < HEADER_WORDS; word++)
        view->header[word] = word == WORD_ROM ? 0 : pci_read32(function, 4 * word);
    pci_write16(function, PCI_COMMAND, 0);
    for (unsigned bar = 0; bar < BARS; bar++)
        view->writable[WORD_BAR0 + bar] = probe_bar(function, bar);
    pci_write16(function, PCI_COMMAND, view->header[WORD_COMMAND] & ~PCI_COMMAND_MASTER);
}

static void show_as_legacy(uint16_t function, unsigned type, uint16_t port)
{
    struct view *view = add_view(function);

    view->header[WORD_ID] = (LEGACY_FIRST_ID + type - 1) << 16 | VIRTIO_VENDOR;
    view->header[WORD_COMMAND] = PCI_COMMAND_IO | PCI_COMMAND_MASTER;
    view->header[WORD_CLASS] = pci_read32(function, PCI_CLASS) & ~REVISION;
    view->header[WORD_BAR0] = port | PCI_BAR_IO;
    view->writable[WORD_BAR0] = -PROXY_PORTS_EACH;
    view->header[WORD_SUBSYSTEM] = type << 16 | VIRTIO_VENDOR;
    view->header[WORD_INTERRUPT] = pci_read32(function, 4 * WORD_INTERRUPT);
}

/* Its registers are in no BAR, and it can write to memory. */
static void forbid_iommu(uint16_t function)
{
    uint8_t at = pci_find_capability(function, CAPABILITY_IOMMU) + IOMMU_BASE;
    uint64_t base = (uint64_t)pci_read32(function, at + 4) << 32 | pci_read32(function, at);

    memory_forbid((struct span){base & ~(uint64_t)(IOMMU_SIZE - 1), IOMMU_SIZE});
}

void bus_prepare(void)
{
    pci_write32(0, HOST_PCIEXBAR, 0);
    memory_show(HPET_REGISTERS, memory_take(PAGE_SIZE)); /* ACPI's tables name it, so Linux looks */

    for (int f = pci_next(PCI_NONE); f != PCI_NONE; f = pci_next(f))
        if (pci_read32(f, PCI_CLASS) >> 16 == CLASS_IOMMU)
            forbid_iommu(f);

    /* What lies behind a bridge is cut off with it. */
    for (int f = pci_next(PCI_NONE); f != PCI_NONE && f >> 8 == 0; f = pci_next(f)) {
        unsigned class = pci_read32(f, PCI_CLASS) >> 16, type;
        bool is_host = class == CLASS_HOST_BRIDGE && !f; /* others are the chipset's controls */
        if (class == CLASS_DISPLAY || is_host || class == CLASS_ISA_BRIDGE) {
            show(f);
            continue;
        }
        pci_write16(f, PCI_COMMAND, 0);
        uint16_t port = proxy_adopt(f, &type);
        if (port)
            show_as_legacy(f, type, port);
    }
}

static struct view *addressed(uint32_t address)
{
    for (size_t i = 0; i < view_count; i++)
        if (address >> 8 == (ADDRESS_ENABLE >> 8 | views[i].function))
            return &views[i];
    return NULL;
}

uint32_t bus_read(uint32_t address)
{
    const struct view *view = addressed(address);
    unsigned word = (uint8_t)address / 4;

    if (!view)
        return UINT32_MAX;
    if (word < HEADER_WORDS)
        return view->header[word];
    return view->is_real ? pci_read32(view->function, 4 * word) : 0;
}

void bus_write(uint32_t address, uint32_t value)
{
    struct view *view = addressed(address);
    unsigned word = (uint8_t)address / 4;

    if (view && word < HEADER_WORDS)
        view->header[word] ^= (view->header[word] ^ value) & view->writable[word];
}

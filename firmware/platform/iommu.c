/* Section numbers are those of the AMD I/O Virtualization Technology Specification, 48882. */
#include "firmware/platform/iommu.h"

#include "firmware/lib/string.h"
#include "firmware/platform/clock.h"
#include "firmware/platform/pci.h"

/* 3.2: the PCI capability. */
#define CLASS_IOMMU       0x0806
#define CAPABILITY_IOMMU  0x0f
#define CAPABILITY_LOW    4
#define CAPABILITY_HIGH   8
#define BASE_MASK         0xffffc000u
#define CHIPSET_MMIO_BASE 0xe0000000u

/* 3.4: registers. */
#define DEVICE_TABLE_BASE 0x0000
#define COMMAND_BASE      0x0008
#define COMMANDS_LOG2     8
#define COMMANDS_LOG2_AT  56
#define CONTROL           0x0018
#define CONTROL_ENABLE    (1 << 0)
#define CONTROL_COHERENT  (1 << 10)
#define CONTROL_COMMANDS  (1 << 12)
#define EXCLUSION_BASE    0x0020
#define EXCLUSION_LIMIT   0x0028
#define COMMAND_HEAD      0x2000
#define COMMAND_TAIL      0x2008

/* 2.2.2 and 2.2.3: device table and page table entries. */
#define ENTRY_VALID      (1ull << 0)
#define ENTRY_TRANSLATED (1ull << 1)
#define ENTRY_LEVEL(n)   ((uint64_t)(n) << 9)
#define ENTRY_READ_WRITE (3ull << 61)
#define INTERRUPTS_VALID 1 /* with every other field zero, all interrupts are aborted */
#define WINDOW_DOMAIN    1

/* 2.4: commands. */
#define COMPLETION_WAIT    (1ull << 60)
#define COMPLETION_STORE   1
#define INVALIDATE_ALL     (8ull << 60)
#define COMMAND_TIMEOUT_MS 5000

/* The loader links these into the guarded block: no device may alter them before they apply. */
static _Alignas(PAGE_SIZE) struct device {
    uint64_t translation, domain, interrupts, reserved;
} devices[IOMMU_BUSES << 8];
static _Alignas(PAGE_SIZE) struct command {
    uint64_t low, high;
} commands[1 << COMMANDS_LOG2];
static volatile uint64_t completed;
static unsigned next_command;
static uintptr_t registers;

/*
 * Asks the hardware, because ACPI's tables lie in RAM. A plug-in card could pose as an IOMMU, so
 * only the root bus counts, and only registers that cannot be RAM.
 */
static uintptr_t find_registers(void)
{
    for (int f = pci_next(PCI_NONE); f != PCI_NONE && f >> 8 == 0; f = pci_next(f)) {
        uint8_t capability = pci_find_capability(f, CAPABILITY_IOMMU);
        if (pci_read32(f, PCI_CLASS) >> 16 != CLASS_IOMMU || !capability)
            continue;
        uint32_t base = pci_read32(f, capability + CAPABILITY_LOW) & BASE_MASK;
        if (base >= CHIPSET_MMIO_BASE && !pci_read32(f, capability + CAPABILITY_HIGH))
            return base;
    }
    return 0;
}

bool iommu_present(void)
{
    return find_registers();
}

static void queue(uint64_t low, uint64_t high)
{
    commands[next_command] = (struct command){low, high};
    next_command = (next_command + 1) % ARRAY_SIZE(commands);
}

static bool forget_cached_entries(void)
{
    completed = false;
    queue(INVALIDATE_ALL, 0);
    queue(COMPLETION_WAIT | (uintptr_t)&completed | COMPLETION_STORE, true);
    mmio_write64(registers + COMMAND_TAIL, next_command * sizeof(struct command));
    return CLOCK_WAIT(completed, COMMAND_TIMEOUT_MS);
}

bool iommu_shield(void)
{
    registers = find_registers();
    if (!registers)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
        devices[i] = (struct device){ENTRY_VALID | ENTRY_TRANSLATED, 0, INTERRUPTS_VALID, 0};
    next_command = 0;

    /* Whoever ran before us may have left it running, or opened an exclusion range. */
    mmio_write64(registers + CONTROL, 0);
    mmio_write64(registers + EXCLUSION_BASE, 0);
    mmio_write64(registers + EXCLUSION_LIMIT, 0);
    mmio_write64(registers + DEVICE_TABLE_BASE,
                 (uintptr_t)devices | (sizeof(devices) / PAGE_SIZE - 1));
    mmio_write64(registers + COMMAND_BASE,
                 (uintptr_t)commands | (uint64_t)COMMANDS_LOG2 << COMMANDS_LOG2_AT);
    mmio_write64(registers + COMMAND_HEAD, 0);
    mmio_write64(registers + COMMAND_TAIL, 0);
    mmio_write64(registers + CONTROL, CONTROL_ENABLE | CONTROL_COHERENT | CONTROL_COMMANDS);
    return forget_cached_entries();
}

void iommu_admit(uint16_t requester, struct iommu_window *window, uintptr_t base, size_t size)
{
    const size_t entries = ARRAY_SIZE(window->pages);

    if (requester >= ARRAY_SIZE(devices))
        return;
    for (uintptr_t page = base; page < base + size; page += PAGE_SIZE)
        window->pages[page / PAGE_SIZE % entries] = page | ENTRY_READ_WRITE | ENTRY_VALID;
    window->directory[base / PAGE_SIZE / entries] =
        (uintptr_t)window->pages | ENTRY_LEVEL(1) | ENTRY_READ_WRITE | ENTRY_VALID;
    devices[requester].domain = WINDOW_DOMAIN;
    __atomic_store_n(&devices[requester].translation,
                     (uintptr_t)window->directory | ENTRY_LEVEL(2) | ENTRY_READ_WRITE |
                         ENTRY_TRANSLATED | ENTRY_VALID,
                     __ATOMIC_RELEASE);
    forget_cached_entries(); /* if this fails, the device only stays blocked */
}

void iommu_release(void)
{
    /* Empty entries let everything pass. QEMU consults them for interrupts even when it is off. */
    memset(devices, 0, sizeof(devices));
    forget_cached_entries();
    mmio_write64(registers + CONTROL, 0);
    mmio_write64(registers + COMMAND_HEAD, 0);
    mmio_write64(registers + COMMAND_TAIL, 0);
}

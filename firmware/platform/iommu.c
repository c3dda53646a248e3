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
#define BASE_LOCKED       1
#define BASE_MASK         0xffffc000u
#define CHIPSET_MMIO_BASE 0xe0000000u
#define MOST_IOMMUS       16

/* 3.4: registers. */
#define DEVICE_TABLE_BASE      0x0000
#define COMMAND_BASE           0x0008
#define COMMANDS_LOG2          8
#define COMMANDS_LOG2_AT       56
#define CONTROL                0x0018
#define CONTROL_ENABLE         (1 << 0)
#define CONTROL_COHERENT       (1 << 10)
#define CONTROL_COMMANDS       (1 << 12)
#define EXCLUSION_BASE         0x0020
#define EXCLUSION_LIMIT        0x0028
#define FEATURES               0x0030
#define FEATURE_INVALIDATE_ALL (1 << 6)
#define COMMAND_HEAD           0x2000
#define COMMAND_TAIL           0x2008
#define STATUS                 0x2020
#define STATUS_COMPLETED       (1 << 2) /* cleared by writing it */
#define STATUS_RUNNING         (3 << 3) /* the event log, and the commands */

/* 2.2.2 and 2.2.3: device table and page table entries. */
#define ENTRY_VALID      (1ull << 0)
#define ENTRY_TRANSLATED (1ull << 1)
#define ENTRY_LEVEL(n)   ((uint64_t)(n) << 9)
#define ENTRY_READ_WRITE (3ull << 61)
#define INTERRUPTS_VALID 1 /* with every other field zero, all interrupts are aborted */
#define BLOCKED_DOMAIN   0
#define WINDOW_DOMAIN    1
#define ALL_REQUESTERS   0x10000

/* 2.4: commands. */
#define COMPLETION_WAIT     (1ull << 60)
#define COMPLETION_STATUS   (1 << 1)
#define INVALIDATE_DEVICE   (2ull << 60)
#define INVALIDATE_PAGES(d) (3ull << 60 | (uint64_t)(d) << 32)
#define EVERY_PAGE          0x7ffffffffffff003ull /* and every directory */
#define INVALIDATE_ALL      (8ull << 60)
#define COMMANDS_IN_BATCH   128
#define COMMAND_TIMEOUT_MS  5000

/*
 * All IOMMUs share these. An IOMMU cannot read SKINIT's guarded block, so a loader links `commands`
 * outside of it, and all else inside: a device whose entry cannot be read is blocked too.
 */
static _Alignas(PAGE_SIZE) struct device {
    uint64_t translation, domain, interrupts, reserved;
} devices[IOMMU_BUSES << 8];
static _Alignas(PAGE_SIZE) volatile struct command {
    uint64_t low, high;
} commands[1 << COMMANDS_LOG2];
static unsigned next_command;
static uintptr_t iommus[MOST_IOMMUS]; /* their registers */
static size_t iommu_count;

/*
 * Asks the hardware, because ACPI's tables lie in RAM. A plug-in card could pose as an IOMMU, so
 * one must be on the first bus, and no registers may lie where RAM can.
 */
static bool find_iommus(void)
{
    bool on_first_bus = false;

    iommu_count = 0;
    for (int f = pci_next(PCI_NONE); f != PCI_NONE; f = pci_next(f)) {
        if (pci_read32(f, PCI_CLASS) >> 16 != CLASS_IOMMU)
            continue;
        uint8_t capability = pci_find_capability(f, CAPABILITY_IOMMU);
        uint32_t base = pci_read32(f, capability + CAPABILITY_LOW);
        if (!capability || !(base & BASE_LOCKED) || base < CHIPSET_MMIO_BASE ||
            pci_read32(f, capability + CAPABILITY_HIGH) || iommu_count == MOST_IOMMUS)
            return false;
        iommus[iommu_count++] = base & BASE_MASK;
        on_first_bus |= f >> 8 == 0;
    }
    return on_first_bus;
}

bool iommu_present(void)
{
    return find_iommus();
}

/* A batch is `count` commands that count up from the first, and then one that reports the end. */
static struct command in_batch(struct command first, unsigned count, unsigned index)
{
    return index < count ? (struct command){first.low + index, first.high}
                         : (struct command){COMPLETION_WAIT | COMPLETION_STATUS, 0};
}

/* Until the first batch is done a device may write to RAM, so only registers are believed. */
static bool carry_out(uintptr_t iommu)
{
    uint64_t tail = next_command * sizeof(struct command);

    mmio_write64(iommu + STATUS, STATUS_COMPLETED);
    mmio_write64(iommu + COMMAND_TAIL, tail);
    return CLOCK_WAIT(mmio_read64(iommu + STATUS) & STATUS_COMPLETED &&
                          mmio_read64(iommu + COMMAND_HEAD) == tail,
                      COMMAND_TIMEOUT_MS);
}

static bool run_batch(struct command first, unsigned count)
{
    unsigned start = next_command;

    for (unsigned i = 0; i <= count; i++)
        commands[(start + i) % ARRAY_SIZE(commands)] = in_batch(first, count, i);
    next_command = (start + count + 1) % ARRAY_SIZE(commands);
    for (size_t i = 0; i < iommu_count; i++)
        if (!carry_out(iommus[i]))
            return false;
    for (unsigned i = 0; i <= count; i++) {
        struct command given = in_batch(first, count, i);
        struct command found = commands[(start + i) % ARRAY_SIZE(commands)];
        if (found.low != given.low || found.high != given.high)
            return false;
    }
    return true;
}

static bool can_invalidate_all(void)
{
    for (size_t i = 0; i < iommu_count; i++)
        if (!(mmio_read64(iommus[i] + FEATURES) & FEATURE_INVALIDATE_ALL))
            return false;
    return true;
}

/* Forgets the entries of so many requesters at least, and the pages that ours can lead to. */
static bool forget_cached_entries(unsigned requesters)
{
    if (can_invalidate_all())
        return run_batch((struct command){INVALIDATE_ALL, 0}, 1);
    for (unsigned first = 0; first < requesters; first += COMMANDS_IN_BATCH)
        if (!run_batch((struct command){INVALIDATE_DEVICE | first, 0}, COMMANDS_IN_BATCH))
            return false;
    return run_batch((struct command){INVALIDATE_PAGES(BLOCKED_DOMAIN), EVERY_PAGE}, 1) &&
           run_batch((struct command){INVALIDATE_PAGES(WINDOW_DOMAIN), EVERY_PAGE}, 1);
}

static bool switch_off(uintptr_t iommu)
{
    mmio_write64(iommu + CONTROL, 0);
    if (!CLOCK_WAIT(!(mmio_read64(iommu + STATUS) & STATUS_RUNNING), COMMAND_TIMEOUT_MS))
        return false;
    mmio_write64(iommu + COMMAND_HEAD, 0);
    mmio_write64(iommu + COMMAND_TAIL, 0);
    return true;
}

/* Whoever ran before us may have left it running, or opened an exclusion range. */
static bool take_over(uintptr_t iommu)
{
    if (!switch_off(iommu))
        return false;
    mmio_write64(iommu + EXCLUSION_BASE, 0);
    mmio_write64(iommu + EXCLUSION_LIMIT, 0);
    mmio_write64(iommu + DEVICE_TABLE_BASE, (uintptr_t)devices | (sizeof(devices) / PAGE_SIZE - 1));
    mmio_write64(iommu + COMMAND_BASE,
                 (uintptr_t)commands | (uint64_t)COMMANDS_LOG2 << COMMANDS_LOG2_AT);
    mmio_write64(iommu + CONTROL, CONTROL_ENABLE | CONTROL_COHERENT | CONTROL_COMMANDS);
    return true;
}

bool iommu_shield(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
        devices[i] =
            (struct device){ENTRY_VALID | ENTRY_TRANSLATED, BLOCKED_DOMAIN, INTERRUPTS_VALID, 0};
    next_command = 0;
    if (!find_iommus())
        return false;
    for (size_t i = 0; i < iommu_count; i++)
        if (!take_over(iommus[i]))
            return false;
    /* What it has cached may come from a larger table than ours. */
    return forget_cached_entries(ALL_REQUESTERS);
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
    forget_cached_entries(ARRAY_SIZE(devices)); /* if this fails, the device only stays blocked */
}

void iommu_admit_interrupts(uint16_t requester)
{
    if (requester >= ARRAY_SIZE(devices))
        return;
    devices[requester].interrupts = 0;
    forget_cached_entries(ARRAY_SIZE(devices));
}

void iommu_release(void)
{
    /* Empty entries let everything pass. QEMU consults them for interrupts even when it is off. */
    memset(devices, 0, sizeof(devices));
    forget_cached_entries(ARRAY_SIZE(devices));
    for (size_t i = 0; i < iommu_count; i++)
        switch_off(iommus[i]);
}

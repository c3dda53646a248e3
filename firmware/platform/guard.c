/* The registers are those that TrenchBoot's secure-kernel-loader uses, in dev.h and pci.c. */
#include "firmware/platform/guard.h"

#include "firmware/cpu/x86.h"
#include "firmware/platform/pci.h"

/* Where PCI's configuration space appears in memory, with a page for each function. */
#define MSR_MMIO_CONFIG    0xc0010058
#define MMIO_CONFIG_ENABLE 1
#define MMIO_CONFIG_BASE   0xfff00000u

/* The data fabric, from family 17h on. */
#define VENDOR_AMD    0x1022
#define FABRIC        (0x18 << 3)
#define PROTECTION    0x384
#define PROTECTION_ON 1

/* Earlier families lift the guard through this capability, which is not driven here. */
#define OLD_NORTHBRIDGE (FABRIC | 3)
#define CAPABILITY_DEV  0x0f

static uintptr_t find_register(void)
{
    uint64_t config = rdmsr(MSR_MMIO_CONFIG);

    if (!(config & MMIO_CONFIG_ENABLE) || config >> 32 ||
        pci_read16(FABRIC, PCI_VENDOR) != VENDOR_AMD ||
        pci_find_capability(OLD_NORTHBRIDGE, CAPABILITY_DEV))
        return 0;
    return (config & MMIO_CONFIG_BASE) + FABRIC * PAGE_SIZE + PROTECTION;
}

bool guard_is_known(void)
{
    return find_register();
}

void guard_lift(void)
{
    uintptr_t protection = find_register();

    if (protection)
        mmio_write32(protection, mmio_read32(protection) & ~PROTECTION_ON);
}

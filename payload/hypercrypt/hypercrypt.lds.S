#include "firmware/boot/multiboot.h"

/* Linux loads at 1 MiB and runs at 16 MiB, so the hypervisor keeps well above it. */
#undef MULTIBOOT_BASE
#define MULTIBOOT_BASE 0x8000000

#include "firmware/boot/multiboot.lds.S"

ASSERT(multiboot_end - MULTIBOOT_BASE <= 0x200000, "the devices' memory is too far for iommu_admit")

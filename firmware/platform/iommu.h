/* AMD's IOMMUs, all that the machine has, as one shield around all of memory. */
#pragma once
#include "firmware/cpu/x86.h"

/* Devices on later buses lie outside the device table, so they are blocked and stay blocked. */
#define IOMMU_BUSES 3

/* The page tables of one window. They must lie outside of it. */
struct iommu_window {
    _Alignas(PAGE_SIZE) uint64_t directory[512];
    uint64_t pages[512];
};

/* True if there is an IOMMU, and the shield can use each that there is. */
bool iommu_present(void);

/*
 * Blocks every device's DMA and interrupts. Returns true only once each IOMMU has confirmed it.
 * Until then a device could change the commands and change them back; see pci_stop_masters.
 */
bool iommu_shield(void);

/* Lets one device reach a page-aligned range below 1 GiB that crosses no 2 MiB boundary. */
void iommu_admit(uint16_t requester, struct iommu_window *window, uintptr_t base, size_t size);

/* Lets every kind of interrupt through from one device. */
void iommu_admit_interrupts(uint16_t requester);

/* Turns the IOMMUs off, as the operating system expects to find them after S3. */
void iommu_release(void);

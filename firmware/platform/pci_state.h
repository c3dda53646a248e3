/* The PCI configuration that a USB keyboard needs at wake.
 *
 * S3 resets every device, and the firmware leaves their set-up to the operating system, which is
 * still encrypted. So the xHCI controllers, and the bridges that lead to them, are noted before
 * the sleep and programmed again after it. Nothing else is touched.
 *
 * A snapshot has a fixed size and holds neither pointers nor padding. It says where the driver
 * will write, so authenticate it before use.
 */
#pragma once
#include <stdint.h>

#define PCI_STATE_BRIDGES     12
#define PCI_STATE_CONTROLLERS 4

struct pci_saved_bridge {
    uint32_t address;    /* bus << 8 | device << 3 | function */
    uint32_t buses;      /* primary, secondary and subordinate bus numbers */
    uint32_t windows[4]; /* memory, then prefetchable memory with its two upper halves */
};

struct pci_saved_controller {
    uint64_t base;      /* of its registers */
    uint32_t size;      /* of its registers, in bytes */
    uint16_t address;   /* bus << 8 | device << 3 | function */
    uint16_t requester; /* what the IOMMU sees: a conventional PCI bridge substitutes its own */
};

struct pci_state {
    uint32_t bridge_count, controller_count;
    struct pci_saved_bridge bridges[PCI_STATE_BRIDGES]; /* parents first */
    struct pci_saved_controller controllers[PCI_STATE_CONTROLLERS];
};

/* Fills every byte of `state`. Call it just before S3, when the devices are suspended; they are
 * left as they were found. Needs the clock. Controllers past the limits above are left out. */
void pci_state_save(struct pci_state *state);

/* Makes the controllers' registers reachable again and lets their bridges forward requests.
 * No controller becomes bus master here: usb_keyboard_start does that. Needs the clock. */
void pci_state_restore(const struct pci_state *state);

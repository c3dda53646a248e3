/* A ring that the driver fills and the controller reads (xHCI 4.9.2). The controller can change
 * the blocks, so they are only ever written: the position is kept here. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

#include "firmware/drivers/usb/xhci_spec.h"

struct ring {
    volatile struct xhci_trb *blocks;
    unsigned places; /* all blocks but the last, which links to the first */
    unsigned next;
    bool cycle;
};

void ring_init(struct ring *ring, volatile struct xhci_trb *blocks, unsigned count);

/* Hands a block to the controller and returns its address, by which events refer to it. */
uint64_t ring_push(struct ring *ring, uint64_t parameter, uint32_t status, uint32_t control);

/* Where the next block will go, with the cycle state in bit 0, as a dequeue pointer is written. */
uint64_t ring_position(const struct ring *ring);

#include "firmware/drivers/usb/ring.h"

#include "firmware/lib/string.h"

void ring_init(struct ring *ring, volatile struct xhci_trb *blocks, unsigned count)
{
    wipe((void *)blocks, count * sizeof *blocks);
    *ring = (struct ring){.blocks = blocks, .places = count - 1, .cycle = true};
}

static void write_block(struct ring *ring, uint64_t parameter, uint32_t status, uint32_t control)
{
    volatile struct xhci_trb *block = &ring->blocks[ring->next++];

    block->parameter = parameter;
    block->status = status;
    block->control = control | ring->cycle; /* last: the cycle bit hands the block over */
}

uint64_t ring_push(struct ring *ring, uint64_t parameter, uint32_t status, uint32_t control)
{
    uint64_t address = (uintptr_t)&ring->blocks[ring->next];

    write_block(ring, parameter, status, control);
    if (ring->next == ring->places) {
        write_block(ring, (uintptr_t)ring->blocks, 0, TRB_TYPE(TRB_LINK) | TRB_TOGGLE_CYCLE);
        ring->next = 0;
        ring->cycle = !ring->cycle;
    }
    return address;
}

uint64_t ring_position(const struct ring *ring)
{
    return (uintptr_t)&ring->blocks[ring->next] | ring->cycle;
}

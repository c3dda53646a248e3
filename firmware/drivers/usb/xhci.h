/* An xHCI controller: its registers, its command ring and its event ring. */
#pragma once
#include "firmware/drivers/usb/pipe.h"
#include "firmware/platform/pci_state.h"

#define XHCI_SLOTS       16
#define XHCI_PORTS       64
#define XHCI_PIPES       4
#define XHCI_COMMANDS    16
#define XHCI_EVENTS      512
#define XHCI_SCRATCHPADS 256

/* Laid out for the alignment and boundary rules of xHCI table 6-1. */
struct xhci_dma {
    _Alignas(XHCI_PAGE) struct xhci_trb events[XHCI_EVENTS];
    uint64_t scratchpads[XHCI_SCRATCHPADS];
    struct xhci_trb commands[XHCI_COMMANDS];
    _Alignas(64) struct xhci_segment segment;
    _Alignas(64) uint64_t contexts[XHCI_SLOTS + 1];
};

_Static_assert(XHCI_PIPES *PIPE_DEPTH + 16 < XHCI_EVENTS, "full pipes must not fill the ring");

/* What is left of the DMA area. */
struct dma_pool {
    uint8_t *next;
    size_t size;
};

struct xhci {
    struct pci_saved_controller pci;
    uint32_t operational, runtime, doorbells; /* offsets of register sets */
    unsigned ports, slots, context_size;
    bool running;
    volatile struct xhci_dma *dma;
    struct ring commands;
    unsigned next_event;
    bool event_cycle;
    struct pipe *pipes; /* XHCI_PIPES of them, which are told of transfer events */
};

/* Resets the controller and starts it, unless it is absent, broken or too large for `pool`. */
void xhci_start(struct xhci *xhci, const struct pci_saved_controller *pci, struct dma_pool *pool,
                struct pipe *pipes, void (*admit)(uint16_t requester));
void xhci_stop(struct xhci *xhci);

uint32_t xhci_port_read(const struct xhci *xhci, unsigned port);
/* Writes `bits` to a port's register, and keeps the port powered. */
void xhci_port_write(const struct xhci *xhci, unsigned port, uint32_t bits);
void xhci_doorbell(const struct xhci *xhci, unsigned slot, unsigned endpoint);

/* Passes the events that have arrived to the pipes. */
void xhci_poll(struct xhci *xhci);

/* Waits for the event about one of `count` blocks. Its code is CODE_TIMEOUT if none came. */
struct xhci_trb xhci_wait(struct xhci *xhci, const uint64_t *blocks, unsigned count);

/* Runs a command and returns its event. A controller that does not answer is stopped. */
struct xhci_trb xhci_command(struct xhci *xhci, uint64_t parameter, uint32_t control);

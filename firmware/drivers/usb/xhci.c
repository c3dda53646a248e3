#include "firmware/drivers/usb/xhci.h"

#include "firmware/cpu/x86.h"
#include "firmware/platform/clock.h"
#include "firmware/platform/pci.h"

#define REGISTER_TIMEOUT_MS 1000
#define EVENT_TIMEOUT_MS    5000 /* the longest that a request may take: USB 2.0, 9.2.6.1 */
#define CAPABILITY_LIMIT    64

/* The controller chooses most offsets, so every access is checked against the saved size. */
static bool is_register(const struct xhci *xhci, uint64_t offset)
{
    return offset % 4 == 0 && offset + 4 <= xhci->pci.size;
}

static uint32_t get(const struct xhci *xhci, uint32_t set, uint32_t offset)
{
    uint64_t place = (uint64_t)set + offset;
    return is_register(xhci, place) ? mmio_read32(xhci->pci.base + place) : UINT32_MAX;
}

static void put(const struct xhci *xhci, uint32_t set, uint32_t offset, uint32_t value)
{
    uint64_t place = (uint64_t)set + offset;
    if (is_register(xhci, place))
        mmio_write32(xhci->pci.base + place, value);
}

static void put_address(const struct xhci *xhci, uint32_t set, uint32_t offset, uint64_t value)
{
    put(xhci, set, offset, (uint32_t)value);
    put(xhci, set, offset + 4, (uint32_t)(value >> 32));
}

static bool await_bits(const struct xhci *xhci, uint32_t set, uint32_t offset, uint32_t mask,
                       uint32_t wanted)
{
    return CLOCK_WAIT((get(xhci, set, offset) & mask) == wanted, REGISTER_TIMEOUT_MS);
}

/* xHCI 4.22.1. If the firmware does not let go, the reset that follows takes over anyway. */
static void take_from_firmware(const struct xhci *xhci)
{
    uint32_t step = HCCPARAMS1_EXTENDED(get(xhci, 0, XHCI_HCCPARAMS1)), place = 0;

    for (unsigned i = 0; step && i < CAPABILITY_LIMIT; i++) {
        place += step;
        uint32_t capability = get(xhci, place, 0);
        if (EXTENDED_ID(capability) == EXTENDED_LEGACY && (capability & LEGACY_FIRMWARE_OWNS)) {
            put(xhci, place, 0, capability | LEGACY_SYSTEM_OWNS);
            await_bits(xhci, place, 0, LEGACY_FIRMWARE_OWNS, 0);
            return;
        }
        step = EXTENDED_NEXT(capability);
    }
}

static bool halt_and_reset(const struct xhci *xhci)
{
    uint32_t set = xhci->operational;

    if (!await_bits(xhci, set, XHCI_USBSTS, USBSTS_NOT_READY, 0))
        return false;
    put(xhci, set, XHCI_USBCMD, 0);
    if (!await_bits(xhci, set, XHCI_USBSTS, USBSTS_HALTED, USBSTS_HALTED))
        return false;
    put(xhci, set, XHCI_USBCMD, USBCMD_RESET);
    return await_bits(xhci, set, XHCI_USBCMD, USBCMD_RESET, 0) &&
           await_bits(xhci, set, XHCI_USBSTS, USBSTS_NOT_READY, 0);
}

static unsigned at_most(unsigned value, unsigned limit)
{
    return value < limit ? value : limit;
}

static bool read_capabilities(struct xhci *xhci)
{
    uint32_t first = get(xhci, 0, XHCI_CAPLENGTH), counts = get(xhci, 0, XHCI_HCSPARAMS1);

    xhci->operational = first & 0xff;
    xhci->runtime = get(xhci, 0, XHCI_RTSOFF) & ~0x1fu;
    xhci->doorbells = get(xhci, 0, XHCI_DBOFF) & ~3u;
    xhci->slots = at_most(HCSPARAMS1_SLOTS(counts), XHCI_SLOTS);
    xhci->ports = at_most(HCSPARAMS1_PORTS(counts), XHCI_PORTS);
    xhci->context_size = get(xhci, 0, XHCI_HCCPARAMS1) & HCCPARAMS1_LARGE_CONTEXTS ? 64 : 32;
    return first != UINT32_MAX; /* all ones: the controller was removed during the sleep */
}

/* Takes the controller's tables, and the pages that it asks for as scratch (xHCI 4.20). */
static bool allocate(struct xhci *xhci, struct dma_pool *pool)
{
    uint32_t parameters = get(xhci, 0, XHCI_HCSPARAMS2);
    unsigned pages = HCSPARAMS2_SCRATCHPADS(parameters);
    /* Aligned to its own size, the event ring cannot cross a 64 KiB boundary. */
    size_t gap = -(uintptr_t)pool->next % sizeof xhci->dma->events;
    size_t size = gap + sizeof *xhci->dma + (size_t)pages * XHCI_PAGE;

    if (pages > XHCI_SCRATCHPADS || size > pool->size ||
        !(get(xhci, xhci->operational, XHCI_PAGESIZE) & PAGESIZE_4K))
        return false;
    volatile struct xhci_dma *dma = xhci->dma = (struct xhci_dma *)(pool->next + gap);
    pool->next += size;
    pool->size -= size;
    for (unsigned i = 0; i < pages; i++)
        dma->scratchpads[i] = (uintptr_t)(dma + 1) + i * XHCI_PAGE;
    if (pages)
        dma->contexts[0] = (uintptr_t)dma->scratchpads;
    return true;
}

static void install_rings(struct xhci *xhci)
{
    volatile struct xhci_dma *dma = xhci->dma;

    put(xhci, xhci->operational, XHCI_CONFIG, xhci->slots);
    put_address(xhci, xhci->operational, XHCI_DCBAAP, (uintptr_t)dma->contexts);
    ring_init(&xhci->commands, dma->commands, XHCI_COMMANDS);
    put_address(xhci, xhci->operational, XHCI_CRCR, ring_position(&xhci->commands));

    dma->segment.base = (uintptr_t)dma->events;
    dma->segment.size = XHCI_EVENTS;
    xhci->event_cycle = true;
    put(xhci, xhci->runtime, XHCI_ERSTSZ, 1);
    put_address(xhci, xhci->runtime, XHCI_ERDP, (uintptr_t)dma->events);
    put_address(xhci, xhci->runtime, XHCI_ERSTBA, (uintptr_t)&dma->segment);
}

void xhci_start(struct xhci *xhci, const struct pci_saved_controller *pci, struct dma_pool *pool,
                struct pipe *pipes, void (*admit)(uint16_t requester))
{
    *xhci = (struct xhci){.pci = *pci, .pipes = pipes};
    if (!read_capabilities(xhci))
        return;
    take_from_firmware(xhci);
    if (!halt_and_reset(xhci) || !allocate(xhci, pool))
        return;

    admit(pci->requester);
    pci_write16(pci->address, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    xhci->running = true;
    install_rings(xhci);
    put(xhci, xhci->operational, XHCI_USBCMD, USBCMD_RUN);
    if (!await_bits(xhci, xhci->operational, XHCI_USBSTS, USBSTS_HALTED, 0)) {
        xhci_stop(xhci);
        return;
    }
    for (unsigned port = 1; port <= xhci->ports; port++)
        xhci_port_write(xhci, port, 0);
}

void xhci_stop(struct xhci *xhci)
{
    if (!xhci->running)
        return;
    xhci->running = false;
    halt_and_reset(xhci);
    pci_write16(xhci->pci.address, PCI_COMMAND, PCI_COMMAND_MEMORY);
}

uint32_t xhci_port_read(const struct xhci *xhci, unsigned port)
{
    return get(xhci, xhci->operational, XHCI_PORTSC(port));
}

void xhci_port_write(const struct xhci *xhci, unsigned port, uint32_t bits)
{
    put(xhci, xhci->operational, XHCI_PORTSC(port), PORTSC_POWER | bits);
}

void xhci_doorbell(const struct xhci *xhci, unsigned slot, unsigned endpoint)
{
    put(xhci, xhci->doorbells, 4 * slot, endpoint);
}

/* Copies the next event out of the controller's reach, and shows it to the pipes. */
static bool take_event(struct xhci *xhci, struct xhci_trb *event)
{
    volatile struct xhci_trb *events = xhci->dma->events, *next = &events[xhci->next_event];

    event->control = next->control;
    if ((event->control & TRB_CYCLE) != xhci->event_cycle)
        return false;
    event->parameter = next->parameter;
    event->status = next->status;
    if (++xhci->next_event == XHCI_EVENTS) {
        xhci->next_event = 0;
        xhci->event_cycle = !xhci->event_cycle;
    }
    put_address(xhci, xhci->runtime, XHCI_ERDP, (uintptr_t)&events[xhci->next_event] | ERDP_BUSY);

    if (EVENT_TYPE(*event) == TRB_TRANSFER_EVENT)
        for (unsigned i = 0; i < XHCI_PIPES; i++)
            pipe_notice(&xhci->pipes[i], *event);
    return true;
}

void xhci_poll(struct xhci *xhci)
{
    struct xhci_trb event;

    for (unsigned i = 0; xhci->running && i < XHCI_EVENTS; i++)
        if (!take_event(xhci, &event))
            break;
}

static bool take_event_about(struct xhci *xhci, const uint64_t *blocks, unsigned count,
                             struct xhci_trb *event)
{
    if (!take_event(xhci, event) ||
        (EVENT_TYPE(*event) != TRB_TRANSFER_EVENT && EVENT_TYPE(*event) != TRB_COMMAND_EVENT))
        return false;
    for (unsigned i = 0; i < count; i++)
        if (event->parameter == blocks[i])
            return true;
    return false;
}

struct xhci_trb xhci_wait(struct xhci *xhci, const uint64_t *blocks, unsigned count)
{
    struct xhci_trb event;

    if (xhci->running &&
        CLOCK_WAIT(take_event_about(xhci, blocks, count, &event), EVENT_TIMEOUT_MS))
        return event;
    return (struct xhci_trb){0};
}

struct xhci_trb xhci_command(struct xhci *xhci, uint64_t parameter, uint32_t control)
{
    uint64_t block = ring_push(&xhci->commands, parameter, 0, control);

    xhci_doorbell(xhci, 0, 0);
    struct xhci_trb event = xhci_wait(xhci, &block, 1);
    if (EVENT_CODE(event) == CODE_TIMEOUT)
        xhci_stop(xhci);
    return event;
}

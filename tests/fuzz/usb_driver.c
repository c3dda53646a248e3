/* The whole USB driver, against a controller that lies.
 *
 * The controller has a hub with a keyboard on one port and a keyboard on the other. It is honest
 * where the input is zeros. Elsewhere the input changes its registers, events, descriptors and
 * reports, and writes over the DMA area.
 */
#include "firmware/cpu/x86.h"
#include "firmware/drivers/usb/device.h"
#include "firmware/drivers/usb/usb.h"
#include "firmware/platform/clock.h"
#include "firmware/platform/pci.h"
#include "fuzz.h"

enum {
    BASE = 0x10000,
    SIZE = 0x1000,
    OPERATIONAL = 0x40,
    RUNTIME = 0x600,
    DOORBELLS = 0x800
};
enum {
    REPORTS = 300,
    POLLS = 1000,
    LIE_FROM = 0xe0,
    USAGE_A = 4,
    KEY_A = 30
};

static uint8_t *dma;
static struct input input;

static struct world {
    bool lied, admitted, master;
    uint32_t registers[SIZE / 4];
    struct queue {
        uint64_t next;
        bool cycle;
    } commands, endpoints[XHCI_SLOTS + 1][2];
    bool is_hub[XHCI_SLOTS + 1];
    unsigned slots, events, reports[XHCI_SLOTS + 1];
} world;

static uint32_t distort(uint32_t value)
{
    uint8_t choice = TAKE(&input, uint8_t);

    if (choice < LIE_FROM)
        return value;
    world.lied = true;
    return choice & 1 ? TAKE(&input, uint32_t) : value ^ 1u << TAKE(&input, uint8_t) % 32;
}

/* The IOMMU. A driver that was told the truth never sends the controller anywhere else. */
static void *reach(uint64_t address, size_t size)
{
    static _Alignas(16) uint8_t nowhere[XHCI_PAGE];

    if (address - (uintptr_t)dma <= USB_DMA_SIZE - size && address % 16 == 0)
        return (void *)address;
    REQUIRE(world.lied);
    return memset(nowhere, 0, sizeof nowhere);
}

static uint64_t address_in(const uint32_t *words)
{
    return words[0] | (uint64_t)words[1] << 32;
}

static struct queue queue_at(const uint32_t *words)
{
    return (struct queue){address_in(words) & ~0xfull, words[0] & TRB_CYCLE};
}

static struct xhci_trb *fetch(struct queue *queue)
{
    for (int links = 0; queue->next && links < 2; links++) {
        struct xhci_trb *block = reach(queue->next, sizeof *block);
        if ((block->control & TRB_CYCLE) != queue->cycle)
            break;
        queue->next += sizeof *block;
        if (EVENT_TYPE(*block) != TRB_LINK)
            return block;
        *queue =
            (struct queue){block->parameter, queue->cycle ^ !!(block->control & TRB_TOGGLE_CYCLE)};
    }
    return NULL;
}

static void post(unsigned type, const struct xhci_trb *about, unsigned slot, uint32_t status)
{
    const struct xhci_segment *segment =
        reach(address_in(&world.registers[(RUNTIME + XHCI_ERSTBA) / 4]), sizeof *segment);
    struct xhci_trb *event =
        reach(segment->base + world.events % XHCI_EVENTS * sizeof *event, sizeof *event);

    event->parameter = (uintptr_t)about ^ distort(0);
    event->status = distort(status);
    event->control = distort(TRB_TYPE(type) | TRB_SLOT(slot) | !(world.events++ / XHCI_EVENTS % 2));
}

static void run_command(const struct xhci_trb *block)
{
    unsigned slot = EVENT_SLOT(*block), type = EVENT_TYPE(*block);

    REQUIRE(slot <= XHCI_SLOTS || world.lied);
    slot %= XHCI_SLOTS + 1;
    if (type == TRB_ENABLE_SLOT)
        slot = world.slots++ % XHCI_SLOTS + 1;
    if (type == TRB_ADDRESS_DEVICE || type == TRB_CONFIGURE_ENDPOINT) {
        const uint32_t(*contexts)[16] = reach(block->parameter, 5 * sizeof *contexts);
        if (type == TRB_ADDRESS_DEVICE) {
            world.is_hub[slot] = contexts[1][1] == SLOT1_ROOT_PORT(1) && !(contexts[1][0] & 0xf);
            world.endpoints[slot][0] = queue_at(&contexts[1 + CONTEXT_CONTROL][2]);
        } else {
            world.endpoints[slot][1] = queue_at(&contexts[1 + CONTEXT_IN(1)][2]);
        }
    }
    if (type == TRB_SET_DEQUEUE)
        world.endpoints[slot][0] = queue_at((const uint32_t *)block);
    post(TRB_COMMAND_EVENT, block, slot, CODE_SUCCESS << 24);
}

static void fill(const struct xhci_trb *block, const uint8_t *bytes, size_t size)
{
    uint8_t *buffer = reach(block->parameter, size);

    for (size_t i = 0; i < size && i < block->status; i++)
        buffer[i] = distort(bytes[i]);
}

static void answer(unsigned slot, uint64_t setup, const struct xhci_trb *data)
{
    static const uint8_t configuration[] = {9, 2, 25, 0, 1, 1, 0, 0x80, 50, 9, 4, 0, 0,
                                            1, 3, 1,  1, 0, 7, 5, 0x81, 3,  8, 0, 10};

    if ((uint16_t)setup == GET_HUB_DESCRIPTOR)
        fill(data, (uint8_t[]){9, USB_DESCRIPTOR_HUB, 1, 0, 0, 1, 0}, USB_HUB_PREFIX);
    else if ((uint16_t)setup == GET_PORT_STATUS)
        fill(data, (uint8_t[]){3, 1, 0, 0}, 4);
    else if ((uint8_t)(setup >> 24) == USB_DESCRIPTOR_DEVICE)
        fill(data, (uint8_t[]){18, 1, 0, 2, world.is_hub[slot] ? 9 : 0, 0, 0, 8},
             USB_DEVICE_PREFIX);
    else
        fill(data, configuration, sizeof configuration);
}

static void run_control(unsigned slot)
{
    struct xhci_trb *setup = fetch(&world.endpoints[slot][0]), *block = setup;

    /* Like some real keyboards, these refuse to change their idle rate. */
    if (setup && (uint16_t)setup->parameter == SET_IDLE) {
        world.endpoints[slot][0].next = 0;
        post(TRB_TRANSFER_EVENT, setup, slot, CODE_STALL << 24);
        return;
    }
    for (int stage = 0; stage < 2 && block && (block = fetch(&world.endpoints[slot][0])); stage++)
        if (EVENT_TYPE(*block) == TRB_DATA)
            answer(slot, setup->parameter, block);
        else
            post(TRB_TRANSFER_EVENT, block, slot, CODE_SUCCESS << 24);
}

static void type_keys(unsigned slot)
{
    struct xhci_trb *block;

    while (world.reports[slot] < REPORTS && (block = fetch(&world.endpoints[slot][1]))) {
        fill(block, (uint8_t[USB_REPORT_SIZE]){[2] = ++world.reports[slot] % 2 * USAGE_A},
             USB_REPORT_SIZE);
        post(TRB_TRANSFER_EVENT, block, slot, CODE_SUCCESS << 24);
    }
}

static void ring(unsigned slot, unsigned endpoint)
{
    uint32_t place = distort(0);
    const struct xhci_trb *block;

    if (place)
        dma[place % USB_DMA_SIZE] = TAKE(&input, uint8_t);
    if (slot && endpoint == CONTEXT_CONTROL)
        run_control(slot);
    else if (slot)
        type_keys(slot);
    else if ((block = fetch(&world.commands)))
        run_command(block);
}

static uint32_t offset_of(uintptr_t address)
{
    REQUIRE(address >= BASE && address < BASE + SIZE && address % 4 == 0);
    return address - BASE;
}

void mmio_write32(uintptr_t address, uint32_t value)
{
    uint32_t offset = offset_of(address);

    world.registers[offset / 4] = value;
    if (offset == OPERATIONAL + XHCI_CRCR + 4)
        world.commands = queue_at(&world.registers[offset / 4 - 1]);
    if (world.master && offset >= DOORBELLS && offset <= DOORBELLS + 4 * XHCI_SLOTS)
        ring((offset - DOORBELLS) / 4, value);
}

uint32_t mmio_read32(uintptr_t address)
{
    static const uint32_t fixed[SIZE / 4] = {
        [XHCI_CAPLENGTH / 4] = OPERATIONAL,
        [XHCI_HCSPARAMS1 / 4] = 2 << 24 | XHCI_SLOTS,
        [XHCI_HCSPARAMS2 / 4] = 4 << 27, /* scratchpads */
        [XHCI_HCCPARAMS1 / 4] = HCCPARAMS1_LARGE_CONTEXTS,
        [XHCI_DBOFF / 4] = DOORBELLS,
        [XHCI_RTSOFF / 4] = RUNTIME,
        [(OPERATIONAL + XHCI_PAGESIZE) / 4] = PAGESIZE_4K,
        [(OPERATIONAL + XHCI_PORTSC(1)) / 4] = PORTSC_CONNECTED | PORTSC_ENABLED | SPEED_HIGH << 10,
        [(OPERATIONAL + XHCI_PORTSC(2)) / 4] = PORTSC_CONNECTED | PORTSC_ENABLED | SPEED_LOW << 10,
    };
    uint32_t offset = offset_of(address);

    if (offset == OPERATIONAL + XHCI_USBSTS)
        return distort(!(world.registers[(OPERATIONAL + XHCI_USBCMD) / 4] & USBCMD_RUN));
    return distort(fixed[offset / 4]);
}

void pci_write16(uint16_t function, uint8_t offset, uint16_t value)
{
    REQUIRE(function == 1 && offset == PCI_COMMAND);
    world.master = value & PCI_COMMAND_MASTER;
    REQUIRE(world.admitted || !world.master);
}

void clock_delay_us(uint32_t microseconds)
{
    REQUIRE(microseconds < 1000000);
}

static void admit(uint16_t requester)
{
    world.admitted = requester == 2;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct pci_state pci = {.controller_count = 1,
                                         .controllers = {{BASE, SIZE, 1, 2}}};
    static const uint8_t zeros[USB_DMA_SIZE];
    struct key_event event;
    unsigned typed = 0;

    if (!dma)
        dma = aligned_alloc(XHCI_PAGE, USB_DMA_SIZE);
    input = (struct input){data, size};
    world = (struct world){0};

    usb_keyboard_start(&pci, dma, USB_DMA_SIZE, admit);
    for (unsigned i = 0; i < POLLS + 2 * REPORTS; i++) {
        if (usb_keyboard_poll(&event)) {
            REQUIRE(event.code > 0 && event.code < 128);
            typed += event.code == KEY_A;
        }
    }
    usb_keyboard_stop();

    REQUIRE(typed == 2 * REPORTS || world.lied);
    REQUIRE(!world.master && !memcmp(dma, zeros, sizeof zeros));
    if (!world.lied)
        REACHED("an honest controller");
    else if (typed)
        REACHED("keys from a lying controller");
    return 0;
}

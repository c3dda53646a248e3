#include "firmware/drivers/usb/device.h"

#include "firmware/lib/string.h"
#include "firmware/platform/clock.h"

#define SET_ADDRESS_RECOVERY_US 2000 /* USB 2.0, 9.2.6.3 */
#define SETUP_SIZE              8

static bool command(struct device *device, uint64_t parameter, uint32_t control)
{
    struct xhci_trb event = xhci_command(device->xhci, parameter, control | TRB_SLOT(device->slot));
    return EVENT_CODE(event) == CODE_SUCCESS;
}

static bool install_input(struct device *device, enum xhci_trb_type type)
{
    return command(device, (uintptr_t)device->input, TRB_TYPE(type));
}

static volatile uint32_t *input_context(const struct device *device, unsigned index)
{
    return device->input->words + (1 + index) * device->xhci->context_size / 4;
}

/* Starts an input that holds the slot's context and, unless it is CONTEXT_SLOT, `last`. */
static void describe_slot(const struct device *device, unsigned last)
{
    volatile uint32_t *slot = input_context(device, CONTEXT_SLOT);

    wipe((void *)device->input, sizeof *device->input);
    device->input->words[INPUT_ADD_FLAGS] = 1u << CONTEXT_SLOT | 1u << last;
    slot[0] = device->route | SLOT0_SPEED(device->speed) | (device->hub.ports ? SLOT0_HUB : 0) |
              SLOT0_LAST(last == CONTEXT_SLOT ? CONTEXT_CONTROL : last);
    slot[1] = SLOT1_ROOT_PORT(device->root_port) | SLOT1_PORTS(device->hub.ports);
    slot[2] = device->translator |
              (device->speed == SPEED_HIGH ? SLOT2_THINK(device->hub.think_time) : 0);
}

static void describe_control(const struct device *device, unsigned packet)
{
    volatile uint32_t *endpoint = input_context(device, CONTEXT_CONTROL);
    uint64_t position = ring_position(&device->control);

    describe_slot(device, CONTEXT_CONTROL);
    endpoint[1] = EP1_CONTROL | EP1_THREE_TRIES | EP1_PACKET(packet);
    endpoint[2] = (uint32_t)position;
    endpoint[3] = (uint32_t)(position >> 32);
    endpoint[4] = SETUP_SIZE;
}

static void place_in_tree(struct device *device, struct device *parent, unsigned port)
{
    device->parent = parent;
    device->port = port;
    device->tier = parent->tier + 1;
    if (!parent->parent) {
        device->root_port = port;
        return;
    }
    device->root_port = parent->root_port;
    device->route = parent->route | port << 4 * (parent->tier - 1);
    /* A slower device is reached through the nearest high-speed hub's transaction translator. */
    bool translated_here = parent->speed == SPEED_HIGH && device->speed != SPEED_HIGH;
    device->translator = translated_here ? SLOT2_TT(parent->slot, port) : parent->translator;
}

bool device_open(struct device *device, struct device *parent, unsigned port, unsigned speed)
{
    struct xhci *xhci = device->xhci = parent->xhci;

    device->speed = speed;
    place_in_tree(device, parent, port);
    struct xhci_trb event = xhci_command(xhci, 0, TRB_TYPE(TRB_ENABLE_SLOT));
    if (EVENT_CODE(event) != CODE_SUCCESS || !EVENT_SLOT(event) || EVENT_SLOT(event) > xhci->slots)
        return false;
    device->slot = EVENT_SLOT(event);

    wipe((void *)device->dma, sizeof *device->dma);
    xhci->dma->contexts[device->slot] = (uintptr_t)device->dma->contexts;
    ring_init(&device->control, device->dma->blocks, DEVICE_BLOCKS);
    describe_control(device, speed == SPEED_HIGH ? 64 : 8);
    if (!install_input(device, TRB_ADDRESS_DEVICE))
        return false;
    clock_delay_us(SET_ADDRESS_RECOVERY_US);
    return true;
}

void device_close(struct device *device)
{
    if (device->slot) {
        command(device, 0, TRB_TYPE(TRB_DISABLE_SLOT));
        device->xhci->dma->contexts[device->slot] = 0;
    }
    *device = (struct device){0};
}

bool device_set_control_packet(struct device *device, unsigned packet)
{
    if (device->speed != SPEED_FULL) /* the other speeds allow one size only */
        return true;
    describe_control(device, packet);
    device->input->words[INPUT_ADD_FLAGS] = 1u << CONTEXT_CONTROL;
    return install_input(device, TRB_EVALUATE_CONTEXT);
}

bool device_set_hub(struct device *device, const struct usb_hub_info *hub)
{
    device->hub = *hub;
    describe_slot(device, CONTEXT_SLOT);
    return install_input(device, TRB_CONFIGURE_ENDPOINT);
}

/* The polling period as a power of two of 125 microseconds (xHCI 6.2.3.6). */
static unsigned period(unsigned speed, unsigned interval)
{
    if (speed == SPEED_HIGH)
        return interval <= 16 ? interval - 1 : 15;
    return 31 - __builtin_clz(8 * interval);
}

bool device_add_pipe(struct device *device, const struct usb_keyboard_info *keyboard,
                     const struct pipe *pipe)
{
    volatile uint32_t *endpoint = input_context(device, CONTEXT_IN(keyboard->endpoint));
    uint64_t start = (uintptr_t)pipe->ring.blocks | TRB_CYCLE;

    describe_slot(device, CONTEXT_IN(keyboard->endpoint));
    endpoint[0] = EP0_INTERVAL(period(device->speed, keyboard->interval));
    endpoint[1] = EP1_INTERRUPT_IN | EP1_THREE_TRIES | EP1_PACKET(keyboard->packet);
    endpoint[2] = (uint32_t)start;
    endpoint[3] = (uint32_t)(start >> 32);
    endpoint[4] = pipe->length | EP4_PAYLOAD(keyboard->packet);
    return install_input(device, TRB_CONFIGURE_ENDPOINT);
}

/* An error halts the control endpoint. Restart it past the failed request (xHCI 4.6.8). */
static void recover(struct device *device)
{
    uint32_t endpoint = TRB_ENDPOINT(CONTEXT_CONTROL);

    if (command(device, 0, TRB_TYPE(TRB_RESET_ENDPOINT) | endpoint))
        command(device, ring_position(&device->control), TRB_TYPE(TRB_SET_DEQUEUE) | endpoint);
}

static bool transfer(struct device *device, enum usb_request request, uint16_t value,
                     uint16_t index, uint16_t size)
{
    uint64_t setup = request | (uint64_t)value << 16 | (uint64_t)index << 32 | (uint64_t)size << 48;
    struct ring *ring = &device->control;
    uint64_t stages[3];
    unsigned count = 0;

    stages[count++] =
        ring_push(ring, setup, SETUP_SIZE,
                  TRB_TYPE(TRB_SETUP) | TRB_IMMEDIATE | (size ? TRB_SETUP_DATA_IN : 0));
    if (size)
        stages[count++] =
            ring_push(ring, (uintptr_t)device->dma->reply, size, TRB_TYPE(TRB_DATA) | TRB_IN);
    stages[count++] =
        ring_push(ring, 0, 0, TRB_TYPE(TRB_STATUS) | TRB_EVENT_WHEN_DONE | (size ? 0 : TRB_IN));
    xhci_doorbell(device->xhci, device->slot, CONTEXT_CONTROL);

    /* Only the last stage reports success, but any of them can report an error. */
    struct xhci_trb event = xhci_wait(device->xhci, stages, count);
    if (EVENT_CODE(event) == CODE_SUCCESS || EVENT_CODE(event) == CODE_SHORT)
        return true;
    recover(device);
    return false;
}

bool device_send(struct device *device, enum usb_request request, uint16_t value, uint16_t index)
{
    return transfer(device, request, value, index, 0);
}

bool device_read(struct device *device, enum usb_request request, uint16_t value, uint16_t index,
                 uint8_t *reply, uint16_t size)
{
    /* A short reply then ends in zeros, which no parser takes for a descriptor. */
    wipe((void *)device->dma->reply, size);
    if (!transfer(device, request, value, index, size))
        return false;
    for (unsigned i = 0; i < size; i++)
        reply[i] = device->dma->reply[i];
    return true;
}

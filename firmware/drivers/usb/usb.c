/* The tree of hubs and keyboards: who is plugged in where. */
#include "firmware/drivers/usb/usb.h"

#include "firmware/drivers/usb/keyboard.h"
#include "firmware/drivers/usb/port.h"
#include "firmware/lib/string.h"
#include "firmware/platform/clock.h"

#define DEVICES     10 /* hubs and keyboards; other devices take a place only while examined */
#define DEEPEST_HUB 5  /* USB 2.0, 4.1.1 */
#define TRIES       3
#define DEBOUNCE_US 100000 /* USB 2.0, 7.1.7.3 */

/* There is no time of day, so idle polls pause and are counted: a scan every quarter second. */
#define IDLE_POLL_US   500
#define POLLS_PER_SCAN 500

/* The start of the DMA area. The controllers share the rest. */
struct shared_dma {
    struct input_dma input;
    struct device_dma devices[DEVICES];
    struct pipe_dma pipes[XHCI_PIPES];
};

_Static_assert(sizeof(struct shared_dma) + PCI_STATE_CONTROLLERS * sizeof(struct xhci_dma) +
                       PCI_STATE_CONTROLLERS * XHCI_PAGE <=
                   USB_DMA_SIZE,
               "the DMA area is too small");

static struct {
    volatile struct shared_dma *dma;
    size_t dma_size;
    struct xhci controllers[PCI_STATE_CONTROLLERS];
    struct device roots[PCI_STATE_CONTROLLERS];
    struct device devices[DEVICES];
    struct keyboards keyboards;
    unsigned idle_polls;
} usb;

enum outcome {
    ADOPTED,
    UNWANTED,
    FAILED
};

static enum outcome adopt_hub(struct device *device, uint8_t configuration)
{
    uint8_t bytes[USB_HUB_PREFIX];
    struct usb_hub_info hub;

    if (device->tier > DEEPEST_HUB)
        return UNWANTED;
    bool ready =
        device_send(device, SET_CONFIGURATION, configuration, 0) &&
        device_read(device, GET_HUB_DESCRIPTOR, USB_DESCRIPTOR_HUB << 8, 0, bytes, sizeof bytes) &&
        usb_parse_hub(bytes, sizeof bytes, &hub) && device_set_hub(device, &hub) &&
        port_power_all(device);
    return ready ? ADOPTED : FAILED;
}

static bool read_descriptor(struct device *device, uint8_t type, uint8_t *bytes, uint16_t size)
{
    return device_read(device, GET_DESCRIPTOR, type << 8, 0, bytes, size);
}

static enum outcome adopt(struct device *device)
{
    uint8_t bytes[DEVICE_REPLY];
    struct usb_device_info info;
    struct usb_configuration_info configuration;
    struct usb_keyboard_info keyboard;

    if (!read_descriptor(device, USB_DESCRIPTOR_DEVICE, bytes, USB_DEVICE_PREFIX) ||
        !usb_parse_device(bytes, USB_DEVICE_PREFIX, &info) ||
        !device_set_control_packet(device, info.control_packet) ||
        !read_descriptor(device, USB_DESCRIPTOR_CONFIGURATION, bytes, USB_CONFIGURATION_PREFIX) ||
        !usb_parse_configuration(bytes, USB_CONFIGURATION_PREFIX, &configuration))
        return FAILED;
    if (info.hub)
        return adopt_hub(device, configuration.value);

    uint16_t size = configuration.length < sizeof bytes ? configuration.length : sizeof bytes;
    if (!read_descriptor(device, USB_DESCRIPTOR_CONFIGURATION, bytes, size))
        return FAILED;
    if (!usb_find_keyboard(bytes, size, &keyboard))
        return UNWANTED;
    bool ready = device_send(device, SET_CONFIGURATION, configuration.value, 0) &&
                 keyboard_attach(&usb.keyboards, device, &keyboard);
    return ready ? ADOPTED : FAILED;
}

/* Not inlined, or each tier of the recursive scan would hold a descriptor's worth of stack. */
__attribute__((noinline)) static enum outcome enumerate(struct device *hub, unsigned port)
{
    unsigned i = 0;

    while (usb.devices[i].xhci)
        if (++i == DEVICES)
            return UNWANTED;
    struct device *device = &usb.devices[i];
    *device = (struct device){.dma = &usb.dma->devices[i], .input = &usb.dma->input};

    unsigned speed = port_reset(hub, port);
    enum outcome outcome = speed && device_open(device, hub, port, speed) ? adopt(device) : FAILED;
    if (outcome != ADOPTED) {
        device_close(device);
        port_disable(hub, port);
    }
    return outcome;
}

/* Recurses once for each tier, so at most DEEPEST_HUB times. */
static void forget(struct device *device)
{
    for (unsigned i = 0; i < DEVICES; i++)
        if (usb.devices[i].parent == device)
            forget(&usb.devices[i]);
    keyboard_detach(&usb.keyboards, device);
    device_close(device);
}

static struct device *child_at(const struct device *hub, unsigned port)
{
    for (unsigned i = 0; i < DEVICES; i++)
        if (usb.devices[i].parent == hub && usb.devices[i].port == port)
            return &usb.devices[i];
    return NULL;
}

/* Brings the tree below `hub` up to date. False if the hub no longer answers. */
static bool scan(struct device *hub)
{
    bool debounced = false;

    for (unsigned port = 1; port <= hub->hub.ports; port++) {
        struct device *child = child_at(hub, port);
        struct port_status status;

        if (!port_look(hub, port, &status))
            return false;
        if (status.replugged)
            hub->tries[port] = 0;
        if (child && (status.replugged || !status.connected || !status.enabled ||
                      keyboard_failed(&usb.keyboards, child))) {
            forget(child);
            child = NULL;
        }
        if (!child && status.connected && hub->tries[port] < TRIES) {
            if (!debounced)
                clock_delay_us(DEBOUNCE_US);
            debounced = true;
            hub->tries[port] = enumerate(hub, port) == UNWANTED ? TRIES : hub->tries[port] + 1;
            child = child_at(hub, port);
        }
        if (child && child->hub.ports && !scan(child))
            forget(child);
    }
    return true;
}

static void scan_all(void)
{
    for (unsigned i = 0; i < PCI_STATE_CONTROLLERS; i++) {
        struct device *root = &usb.roots[i];
        if (root->xhci && !scan(root))
            forget(root);
    }
    usb.idle_polls = 0;
}

void usb_keyboard_start(const struct pci_state *pci, void *dma, size_t size,
                        void (*admit)(uint16_t requester))
{
    if (size < USB_DMA_SIZE || !pci->controller_count ||
        pci->controller_count > PCI_STATE_CONTROLLERS)
        return;
    wipe(&usb, sizeof usb);
    wipe(dma, size);
    usb.dma = dma;
    usb.dma_size = size;
    usb.keyboards.dma = usb.dma->pipes;

    struct dma_pool pool = {(uint8_t *)dma + sizeof *usb.dma, size - sizeof *usb.dma};
    for (unsigned i = 0; i < pci->controller_count; i++) {
        struct xhci *xhci = &usb.controllers[i];
        xhci_start(xhci, &pci->controllers[i], &pool, usb.keyboards.pipes, admit);
        if (xhci->running)
            usb.roots[i] = (struct device){.xhci = xhci, .hub.ports = xhci->ports};
    }
    scan_all();
}

bool usb_keyboard_poll(struct key_event *event)
{
    if (!usb.dma)
        return false;
    for (unsigned i = 0; i < PCI_STATE_CONTROLLERS; i++)
        xhci_poll(&usb.controllers[i]);
    if (keyboard_next(&usb.keyboards, event))
        return true;
    clock_delay_us(IDLE_POLL_US);
    if (++usb.idle_polls == POLLS_PER_SCAN)
        scan_all();
    return false;
}

void usb_keyboard_stop(void)
{
    if (!usb.dma)
        return;
    for (unsigned i = 0; i < PCI_STATE_CONTROLLERS; i++)
        xhci_stop(&usb.controllers[i]);
    wipe((void *)usb.dma, usb.dma_size);
    wipe(&usb, sizeof usb);
}

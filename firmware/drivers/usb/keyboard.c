#include "firmware/drivers/usb/keyboard.h"

#include "firmware/lib/string.h"

#define BOOT_PROTOCOL  0 /* HID 1.11, 7.2.6 */
#define ONLY_ON_CHANGE 0 /* HID 1.11, 7.2.4 */

static void ring_doorbell(const struct keyboard *keyboard)
{
    xhci_doorbell(keyboard->device->xhci, keyboard->device->slot, CONTEXT_IN(keyboard->endpoint));
}

bool keyboard_attach(struct keyboards *all, struct device *device,
                     const struct usb_keyboard_info *info)
{
    unsigned i = 0;

    while (all->pipes[i].dma)
        if (++i == XHCI_PIPES)
            return false;

    /* A keyboard that knows no other protocol or rate may refuse these, and works all the same. */
    device_send(device, SET_PROTOCOL, BOOT_PROTOCOL, info->interface);
    device_send(device, SET_IDLE, ONLY_ON_CHANGE, info->interface);

    pipe_init(&all->pipes[i], &all->dma[i], info->packet);
    if (!device_add_pipe(device, info, &all->pipes[i]))
        return false;
    all->each[i] = (struct keyboard){.device = device, .endpoint = info->endpoint};
    ring_doorbell(&all->each[i]);
    return true;
}

void keyboard_detach(struct keyboards *all, const struct device *device)
{
    for (unsigned i = 0; i < XHCI_PIPES; i++)
        if (all->each[i].device == device)
            all->each[i].device = NULL;
}

bool keyboard_failed(const struct keyboards *all, const struct device *device)
{
    for (unsigned i = 0; i < XHCI_PIPES; i++)
        if (all->each[i].device == device && all->pipes[i].failed)
            return true;
    return false;
}

static bool next_of(struct keyboard *keyboard, struct pipe *pipe, struct key_event *event)
{
    static const uint8_t all_keys_up[USB_REPORT_SIZE] = {0};

    while (!usb_report_next(&keyboard->decoder, event)) {
        if (pipe_take(pipe, &keyboard->decoder)) {
            if (keyboard->device)
                ring_doorbell(keyboard);
            continue;
        }
        if (keyboard->device)
            return false;
        /* Shift must not stay down for ever because its keyboard was unplugged. */
        usb_report_accept(&keyboard->decoder, all_keys_up);
        if (usb_report_next(&keyboard->decoder, event))
            return true;
        wipe((void *)pipe->dma, sizeof *pipe->dma);
        *pipe = (struct pipe){0};
        return false;
    }
    return true;
}

bool keyboard_next(struct keyboards *all, struct key_event *event)
{
    for (unsigned i = 0; i < XHCI_PIPES; i++)
        if (all->pipes[i].dma && next_of(&all->each[i], &all->pipes[i], event))
            return true;
    return false;
}

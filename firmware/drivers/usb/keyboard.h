/* The keyboards in use. Nothing here is in a controller's reach but what `dma` points to. */
#pragma once
#include "firmware/drivers/usb/device.h"

struct keyboard {
    struct device *device; /* NULL if it is unplugged */
    uint8_t endpoint;
    struct usb_decoder decoder;
};

/* Keyboard i reads from pipe i. */
struct keyboards {
    struct keyboard each[XHCI_PIPES];
    struct pipe pipes[XHCI_PIPES];
    volatile struct pipe_dma *dma;
};

/* Puts a configured device into the boot protocol and starts listening to it. */
bool keyboard_attach(struct keyboards *all, struct device *device,
                     const struct usb_keyboard_info *info);

/* If `device` is a keyboard, stops listening. What it sent is still given, then its keys go up. */
void keyboard_detach(struct keyboards *all, const struct device *device);

/* Whether `device` is a keyboard whose transfers have stopped with an error. */
bool keyboard_failed(const struct keyboards *all, const struct device *device);

bool keyboard_next(struct keyboards *all, struct key_event *event);

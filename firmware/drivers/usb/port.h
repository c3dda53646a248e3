/* The ports of a hub, the same for a controller's root hub and for an external one. */
#pragma once
#include "firmware/drivers/usb/device.h"

struct port_status {
    bool connected;
    bool replugged; /* since the last look */
    bool enabled, resetting;
    uint8_t speed; /* valid while it is enabled */
};

/* Powers the ports of an external hub and waits until the power is good. */
bool port_power_all(struct device *hub);

/* False if the hub does not answer. */
bool port_look(struct device *hub, unsigned port, struct port_status *status);

/* Returns the speed of the device, now ready for an address, or 0. */
unsigned port_reset(struct device *hub, unsigned port);

/* Silences a device that is not wanted, so that its address can go to another. */
void port_disable(struct device *hub, unsigned port);

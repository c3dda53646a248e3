#include "firmware/drivers/usb/port.h"

#include "firmware/platform/clock.h"

/* USB 2.0, table 11-17: features. */
enum {
    FEATURE_ENABLE = 1,
    FEATURE_RESET = 4,
    FEATURE_POWER = 8,
    FEATURE_CONNECT_CHANGED = 16,
};

/* USB 2.0, tables 11-21 and 11-22: wPortStatus, then wPortChange. */
#define HUB_CONNECTED       (1u << 0)
#define HUB_ENABLED         (1u << 1)
#define HUB_RESETTING       (1u << 4)
#define HUB_LOW_SPEED       (1u << 9)
#define HUB_HIGH_SPEED      (1u << 10)
#define HUB_CONNECT_CHANGED (1u << 16)

#define RESET_TIMEOUT_US  500000
#define RESET_POLL_US     10000
#define RESET_RECOVERY_US 10000 /* USB 2.0, 7.1.7.5 */

static bool is_root(const struct device *hub)
{
    return !hub->parent;
}

bool port_power_all(struct device *hub)
{
    for (unsigned port = 1; port <= hub->hub.ports; port++)
        if (!device_send(hub, SET_PORT_FEATURE, FEATURE_POWER, port))
            return false;
    clock_delay_us(1000 * hub->hub.power_on_ms);
    return true;
}

static bool look_at_root(struct device *hub, unsigned port, struct port_status *status)
{
    uint32_t bits = xhci_port_read(hub->xhci, port);

    /* No keyboard needs SuperSpeed, and a SuperSpeed hub shows up on a USB 2 port as well. */
    *status = (struct port_status){
        .connected = (bits & PORTSC_CONNECTED) && PORTSC_SPEED(bits) < SPEED_SUPER,
        .replugged = bits & PORTSC_CONNECT_CHANGED,
        .enabled = bits & PORTSC_ENABLED,
        .resetting = bits & PORTSC_RESET,
        .speed = PORTSC_SPEED(bits),
    };
    if (status->replugged)
        xhci_port_write(hub->xhci, port, PORTSC_CONNECT_CHANGED);
    return hub->xhci->running;
}

static bool look_at_hub(struct device *hub, unsigned port, struct port_status *status)
{
    uint32_t bits;

    if (!device_read(hub, GET_PORT_STATUS, 0, port, (uint8_t *)&bits, sizeof bits))
        return false;
    *status = (struct port_status){
        .connected = bits & HUB_CONNECTED,
        .replugged = bits & HUB_CONNECT_CHANGED,
        .enabled = bits & HUB_ENABLED,
        .resetting = bits & HUB_RESETTING,
        .speed = bits & HUB_LOW_SPEED    ? SPEED_LOW
                 : bits & HUB_HIGH_SPEED ? SPEED_HIGH
                                         : SPEED_FULL,
    };
    return !status->replugged ||
           device_send(hub, CLEAR_PORT_FEATURE, FEATURE_CONNECT_CHANGED, port);
}

bool port_look(struct device *hub, unsigned port, struct port_status *status)
{
    return is_root(hub) ? look_at_root(hub, port, status) : look_at_hub(hub, port, status);
}

unsigned port_reset(struct device *hub, unsigned port)
{
    struct port_status status;

    if (is_root(hub))
        xhci_port_write(hub->xhci, port, PORTSC_RESET);
    else if (!device_send(hub, SET_PORT_FEATURE, FEATURE_RESET, port))
        return 0;

    for (unsigned waited = 0; waited < RESET_TIMEOUT_US; waited += RESET_POLL_US) {
        if (!port_look(hub, port, &status) || !status.connected)
            return 0;
        if (status.enabled && !status.resetting) {
            clock_delay_us(RESET_RECOVERY_US);
            return status.speed;
        }
        clock_delay_us(RESET_POLL_US);
    }
    return 0;
}

void port_disable(struct device *hub, unsigned port)
{
    if (is_root(hub))
        xhci_port_write(hub->xhci, port, PORTSC_ENABLED);
    else
        device_send(hub, CLEAR_PORT_FEATURE, FEATURE_ENABLE, port);
}

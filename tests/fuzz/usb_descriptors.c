#include "firmware/drivers/usb/descriptor.h"
#include "firmware/drivers/usb/report.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct usb_device_info device;
    struct usb_configuration_info configuration;
    struct usb_hub_info hub;
    struct usb_keyboard_info keyboard, again;

    if (usb_parse_device(data, size, &device)) {
        REACHED("device");
        REQUIRE(device.control_packet >= 8 && 64 % device.control_packet == 0);
    }
    if (usb_parse_configuration(data, size, &configuration)) {
        REACHED("configuration");
        REQUIRE(configuration.value && configuration.length >= USB_CONFIGURATION_PREFIX);
    }
    if (usb_parse_hub(data, size, &hub)) {
        REACHED("hub");
        REQUIRE(hub.ports >= 1 && hub.ports <= USB_HUB_PORTS && hub.think_time <= 3);
    }
    bool found = usb_find_keyboard(data, size, &keyboard);
    if (found) {
        REACHED("keyboard");
        REQUIRE(keyboard.endpoint >= 1 && keyboard.endpoint <= 15 && keyboard.interval);
        REQUIRE(keyboard.packet >= USB_REPORT_SIZE && keyboard.packet <= 1024);
    }
    /* The driver reads only the start of a long configuration. */
    if (usb_find_keyboard(data, size / 2, &again))
        REQUIRE(found && again.endpoint == keyboard.endpoint &&
                again.interface == keyboard.interface);
    return 0;
}

#include "firmware/drivers/usb/descriptor.h"

#include "firmware/drivers/usb/report.h"

/* Field offsets: USB 2.0, tables 9-8, 9-10, 9-12, 9-13 and 11-13. */
enum {
    LENGTH,
    TYPE,
    HEADER_SIZE
};
enum {
    DEVICE_CLASS = 4,
    DEVICE_PACKET = 7
};
enum {
    CONFIGURATION_LENGTH = 2,
    CONFIGURATION_VALUE = 5
};
enum {
    INTERFACE_NUMBER = 2,
    INTERFACE_ALTERNATE,
    INTERFACE_CLASS = 5,
    INTERFACE_SUBCLASS,
    INTERFACE_PROTOCOL,
    INTERFACE_SIZE = 9,
};
enum {
    ENDPOINT_ADDRESS = 2,
    ENDPOINT_ATTRIBUTES,
    ENDPOINT_PACKET,
    ENDPOINT_INTERVAL = 6,
    ENDPOINT_SIZE,
};
enum {
    HUB_PORTS = 2,
    HUB_CHARACTERISTICS,
    HUB_POWER_ON = 5
};

#define CLASS_HUB 9 /* USB 2.0, 11.23.1 */
#define CLASS_HID 3 /* HID 1.11, 4.1 to 4.3 */
#define HID_BOOT  1
#define HID_KEYS  1

#define ENDPOINT_IN          0x80
#define ENDPOINT_NUMBER_MASK 0x0f
#define TRANSFER_TYPE_MASK   3
#define TRANSFER_INTERRUPT   3
#define PACKET_SIZE_MASK     0x7ff
#define LARGEST_PACKET       1024 /* USB 2.0, 5.7.3 */

static uint16_t word_at(const uint8_t *bytes)
{
    return (uint16_t)(bytes[0] | bytes[1] << 8);
}

static bool is_descriptor(const uint8_t *bytes, size_t size, uint8_t type, size_t needed)
{
    return size >= needed && bytes[LENGTH] >= needed && bytes[TYPE] == type;
}

bool usb_parse_device(const uint8_t *bytes, size_t size, struct usb_device_info *device)
{
    if (!is_descriptor(bytes, size, USB_DESCRIPTOR_DEVICE, USB_DEVICE_PREFIX))
        return false;
    uint8_t packet = bytes[DEVICE_PACKET];
    device->hub = bytes[DEVICE_CLASS] == CLASS_HUB;
    device->control_packet = packet;
    return packet == 8 || packet == 16 || packet == 32 || packet == 64;
}

bool usb_parse_configuration(const uint8_t *bytes, size_t size,
                             struct usb_configuration_info *configuration)
{
    if (!is_descriptor(bytes, size, USB_DESCRIPTOR_CONFIGURATION, USB_CONFIGURATION_PREFIX))
        return false;
    configuration->length = word_at(bytes + CONFIGURATION_LENGTH);
    configuration->value = bytes[CONFIGURATION_VALUE];
    return configuration->value != 0 && configuration->length >= USB_CONFIGURATION_PREFIX;
}

bool usb_parse_hub(const uint8_t *bytes, size_t size, struct usb_hub_info *hub)
{
    if (!is_descriptor(bytes, size, USB_DESCRIPTOR_HUB, USB_HUB_PREFIX))
        return false;
    hub->ports = bytes[HUB_PORTS] < USB_HUB_PORTS ? bytes[HUB_PORTS] : USB_HUB_PORTS;
    hub->think_time = bytes[HUB_CHARACTERISTICS] >> 5 & 3;
    hub->power_on_ms = 2 * bytes[HUB_POWER_ON];
    return hub->ports != 0;
}

static bool is_boot_keyboard(const uint8_t *bytes, size_t size)
{
    return is_descriptor(bytes, size, USB_DESCRIPTOR_INTERFACE, INTERFACE_SIZE) &&
           bytes[INTERFACE_ALTERNATE] == 0 && bytes[INTERFACE_CLASS] == CLASS_HID &&
           bytes[INTERFACE_SUBCLASS] == HID_BOOT && bytes[INTERFACE_PROTOCOL] == HID_KEYS;
}

static bool parse_report_endpoint(const uint8_t *bytes, size_t size,
                                  struct usb_keyboard_info *keyboard)
{
    if (!is_descriptor(bytes, size, USB_DESCRIPTOR_ENDPOINT, ENDPOINT_SIZE))
        return false;
    keyboard->endpoint = bytes[ENDPOINT_ADDRESS] & ENDPOINT_NUMBER_MASK;
    keyboard->packet = word_at(bytes + ENDPOINT_PACKET) & PACKET_SIZE_MASK;
    keyboard->interval = bytes[ENDPOINT_INTERVAL] ? bytes[ENDPOINT_INTERVAL] : 1;
    return (bytes[ENDPOINT_ADDRESS] & ENDPOINT_IN) && keyboard->endpoint != 0 &&
           (bytes[ENDPOINT_ATTRIBUTES] & TRANSFER_TYPE_MASK) == TRANSFER_INTERRUPT &&
           keyboard->packet >= USB_REPORT_SIZE && keyboard->packet <= LARGEST_PACKET;
}

bool usb_find_keyboard(const uint8_t *bytes, size_t size, struct usb_keyboard_info *keyboard)
{
    bool in_keyboard = false;

    while (size >= HEADER_SIZE) {
        size_t length = bytes[LENGTH];
        if (length < HEADER_SIZE || length > size)
            return false;
        if (bytes[TYPE] == USB_DESCRIPTOR_INTERFACE) {
            in_keyboard = is_boot_keyboard(bytes, length);
            if (in_keyboard)
                keyboard->interface = bytes[INTERFACE_NUMBER];
        } else if (in_keyboard && parse_report_endpoint(bytes, length, keyboard)) {
            return true;
        }
        bytes += length;
        size -= length;
    }
    return false;
}

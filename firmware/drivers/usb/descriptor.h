/* Parsers of USB descriptors. They touch no hardware and accept any bytes. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* USB 2.0, tables 9-5 and 11-13. */
enum usb_descriptor_type {
    USB_DESCRIPTOR_DEVICE = 1,
    USB_DESCRIPTOR_CONFIGURATION = 2,
    USB_DESCRIPTOR_INTERFACE = 4,
    USB_DESCRIPTOR_ENDPOINT = 5,
    USB_DESCRIPTOR_HUB = 0x29,
};

#define USB_DEVICE_PREFIX        8 /* what any device can send in its first packet */
#define USB_CONFIGURATION_PREFIX 9
#define USB_HUB_PREFIX           7
#define USB_HUB_PORTS            15 /* a route string has four bits for each tier */

struct usb_device_info {
    bool hub;
    uint8_t control_packet; /* 8, 16, 32 or 64 */
};

struct usb_configuration_info {
    uint16_t length; /* of the whole configuration, as the device states it */
    uint8_t value;   /* never 0 */
};

struct usb_keyboard_info {
    uint8_t interface;
    uint8_t endpoint; /* 1 to 15 */
    uint8_t interval; /* bInterval, never 0 */
    uint16_t packet;  /* 8 to 1024 */
};

struct usb_hub_info {
    uint8_t ports;      /* 1 to USB_HUB_PORTS */
    uint8_t think_time; /* 0 to 3 */
    uint16_t power_on_ms;
};

/* Each returns false if the bytes are not what it looks for. */
bool usb_parse_device(const uint8_t *bytes, size_t size, struct usb_device_info *device);
bool usb_parse_configuration(const uint8_t *bytes, size_t size,
                             struct usb_configuration_info *configuration);
bool usb_parse_hub(const uint8_t *bytes, size_t size, struct usb_hub_info *hub);

/* Finds the first boot keyboard in a configuration, which may be cut short. */
bool usb_find_keyboard(const uint8_t *bytes, size_t size, struct usb_keyboard_info *keyboard);

/* Turns boot-protocol reports (HID 1.11, appendix B.1), which list the keys that are down, into
 * presses and releases. It touches no hardware and accepts any bytes. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "firmware/lib/key.h"

#define USB_REPORT_SIZE 8
#define USB_REPORT_KEYS 6

struct usb_keys {
    uint8_t modifiers;
    uint8_t codes[USB_REPORT_KEYS]; /* Linux key codes; 0 is an empty place */
};

/* All zeros at first, and again once every key is up. */
struct usb_decoder {
    struct usb_keys told, reported;
};

void usb_report_accept(struct usb_decoder *decoder, const uint8_t report[USB_REPORT_SIZE]);

/* Gives one change since the report before; false when there are no more. Modifiers change before
 * keys go down, so a report that brings Shift and a letter together types a capital. */
bool usb_report_next(struct usb_decoder *decoder, struct key_event *event);

#include "firmware/drivers/usb/report.h"

#include <stddef.h>

enum {
    REPORT_MODIFIERS = 0,
    REPORT_KEYS = 2
};

/* Usages 1 to 3 say that the keyboard cannot tell which keys are down. */
#define LAST_ERROR_USAGE 3

/* Linux key codes by usage: HID Usage Tables, Keyboard/Keypad page. */
/* clang-format off */
static const uint8_t key_codes[] = {
    [0x04] = 30, 48, 46, 32, 18, 33, 34, 35, 23, 36, 37, 38, 50,  /* A to M */
    [0x11] = 49, 24, 25, 16, 19, 31, 20, 22, 47, 17, 45, 21, 44,  /* N to Z */
    [0x1e] = 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,                      /* 1 to 0 */
    [0x28] = 28, 1, 14, 15, 57,                                   /* Enter to Space */
    [0x2d] = 12, 13, 26, 27, 43, 43, 39, 40, 41, 51, 52, 53,      /* punctuation */
    [0x39] = 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 87, 88,  /* Caps Lock, F1 to F12 */
    [0x46] = 99, 70, 119, 110, 102, 104, 111, 107, 109,           /* Print Screen to Page Down */
    [0x4f] = 106, 105, 108, 103,                                  /* arrows */
    [0x53] = 69, 98, 55, 74, 78, 96,                              /* Num Lock, keypad operators */
    [0x59] = 79, 80, 81, 75, 76, 77, 71, 72, 73, 82, 83,          /* keypad digits and point */
    [0x64] = 86, 127, 116, 117,                                   /* 102nd, Menu, Power, keypad = */
    [0x85] = 121,                                                 /* keypad comma */
    [0x87] = 89, 93, 124, 92, 94,                                 /* International 1 to 5 */
};
/* clang-format on */

/* Control, Shift, Alt and Meta on the left, then on the right. */
static const uint8_t modifier_codes[8] = {29, 42, 56, 125, 97, 54, 100, 126};

static uint8_t *find(struct usb_keys *keys, uint8_t code)
{
    for (unsigned i = 0; i < USB_REPORT_KEYS; i++)
        if (keys->codes[i] == code)
            return &keys->codes[i];
    return NULL;
}

void usb_report_accept(struct usb_decoder *decoder, const uint8_t report[USB_REPORT_SIZE])
{
    const uint8_t *usages = report + REPORT_KEYS;

    decoder->reported.modifiers = report[REPORT_MODIFIERS];
    for (unsigned i = 0; i < USB_REPORT_KEYS; i++)
        if (usages[i] != 0 && usages[i] <= LAST_ERROR_USAGE)
            return;
    for (unsigned i = 0; i < USB_REPORT_KEYS; i++)
        decoder->reported.codes[i] = usages[i] < sizeof key_codes ? key_codes[usages[i]] : 0;
}

static bool tell(struct key_event *event, uint8_t code, bool pressed)
{
    *event = (struct key_event){.code = code, .pressed = pressed};
    return true;
}

bool usb_report_next(struct usb_decoder *decoder, struct key_event *event)
{
    struct usb_keys *told = &decoder->told, *reported = &decoder->reported;

    for (unsigned i = 0; i < USB_REPORT_KEYS; i++) {
        uint8_t code = told->codes[i];
        if (code && !find(reported, code)) {
            told->codes[i] = 0;
            return tell(event, code, false);
        }
    }
    if (told->modifiers != reported->modifiers) {
        unsigned bit = __builtin_ctz(told->modifiers ^ reported->modifiers);
        told->modifiers ^= 1u << bit;
        return tell(event, modifier_codes[bit], told->modifiers >> bit & 1);
    }
    for (unsigned i = 0; i < USB_REPORT_KEYS; i++) {
        uint8_t code = reported->codes[i];
        if (code && !find(told, code)) {
            /* Every key still told is among the reported ones, so there is room. */
            *find(told, 0) = code;
            return tell(event, code, true);
        }
    }
    return false;
}

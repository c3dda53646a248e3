#include "firmware/drivers/usb/report.h"
#include "fuzz.h"

#define CODES     128
#define MODIFIERS 8

static void feed(struct usb_decoder *decoder, const uint8_t *report, bool down[CODES])
{
    struct key_event event;
    unsigned events = 0;

    usb_report_accept(decoder, report);
    while (usb_report_next(decoder, &event)) {
        REQUIRE(++events <= MODIFIERS + 2 * USB_REPORT_KEYS);
        REQUIRE(event.code > 0 && event.code < CODES);
        REQUIRE(event.pressed != down[event.code]);
        down[event.code] = event.pressed;
    }
    if (events > MODIFIERS)
        REACHED("many changes at once");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct usb_decoder decoder = {0};
    bool down[CODES] = {0};

    for (; size >= USB_REPORT_SIZE; data += USB_REPORT_SIZE, size -= USB_REPORT_SIZE)
        feed(&decoder, data, down);

    /* Once every key is up, nothing of what was typed is left. */
    feed(&decoder, (uint8_t[USB_REPORT_SIZE]){0}, down);
    REQUIRE(!memchr(down, true, sizeof down));
    REQUIRE(!memcmp(&decoder, &(struct usb_decoder){0}, sizeof decoder));
    return 0;
}

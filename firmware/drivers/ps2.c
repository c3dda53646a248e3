#include "firmware/drivers/ps2.h"

#include "firmware/cpu/x86.h"
#include "firmware/platform/clock.h"

#define DATA                 0x60
#define STATUS               0x64
#define STATUS_OUTPUT        0x01
#define STATUS_BUSY          0x02
#define STATUS_MOUSE         0x20
#define STATUS_NO_CONTROLLER 0xff
#define COMMAND              0x64
#define WRITE_CONFIGURATION  0x60
#define SET1_WITHOUT_MOUSE   0x64 /* translate, mouse off, self-test passed, no interrupts */
#define ENABLE_SCANNING      0xf4
#define TIMEOUT_MS           100

/* Scan code set 1. Up to F12 its codes are Linux's key codes. */
#define RELEASED     0x80
#define EXTENDED     0xe0
#define PAUSE        0xe1
#define PAUSE_LENGTH 2
#define LAST_PLAIN   0x58

/* The other keys that can be part of a password. */
static const struct {
    uint8_t prefix, scan_code, key_code;
} other_keys[] = {
    {EXTENDED, 0x1c, 96},  /* keypad Enter */
    {EXTENDED, 0x1d, 97},  /* right Ctrl */
    {EXTENDED, 0x35, 98},  /* keypad slash */
    {EXTENDED, 0x38, 100}, /* AltGr */
    {0, 0x73, 89},         /* Ro */
    {0, 0x7d, 124},        /* Yen */
    {0, 0x7e, 121},        /* keypad comma */
};

static uint8_t prefix, bytes_to_skip;

static void send(uint16_t port, uint8_t byte)
{
    if (CLOCK_WAIT(!(inb(STATUS) & STATUS_BUSY), TIMEOUT_MS))
        outb(port, byte);
}

void ps2_start(void)
{
    if (inb(STATUS) == STATUS_NO_CONTROLLER)
        return;
    send(COMMAND, WRITE_CONFIGURATION);
    send(DATA, SET1_WITHOUT_MOUSE);
    send(DATA, ENABLE_SCANNING); /* its acknowledgement decodes to no key */
}

static uint8_t key_code(uint8_t scan_code)
{
    for (size_t i = 0; i < ARRAY_SIZE(other_keys); i++)
        if (other_keys[i].prefix == prefix && other_keys[i].scan_code == scan_code)
            return other_keys[i].key_code;
    return !prefix && scan_code <= LAST_PLAIN ? scan_code : 0;
}

bool ps2_poll(struct key_event *event)
{
    uint8_t status = inb(STATUS);

    if (status == STATUS_NO_CONTROLLER || !(status & STATUS_OUTPUT))
        return false;
    uint8_t byte = inb(DATA);
    if (status & STATUS_MOUSE)
        return false;
    if (bytes_to_skip) {
        bytes_to_skip--;
    } else if (byte == PAUSE) {
        bytes_to_skip = PAUSE_LENGTH;
    } else if (byte == EXTENDED) {
        prefix = byte;
    } else {
        *event = (struct key_event){key_code(byte & ~RELEASED), !(byte & RELEASED)};
        prefix = 0;
        return event->code;
    }
    return false;
}

#include "firmware/drivers/serial.h"

#include "firmware/cpu/x86.h"
#include "firmware/platform/clock.h"

/* PC16550D datasheet, section 8. */
#define COM1             0x3f8
#define DATA             (COM1 + 0)
#define INTERRUPTS       (COM1 + 1)
#define DIVISOR_LOW      (COM1 + 0)
#define DIVISOR_HIGH     (COM1 + 1)
#define FIFO_CONTROL     (COM1 + 2)
#define FIFO_ENABLE      0x01
#define LINE_CONTROL     (COM1 + 3)
#define LINE_8N1         0x03
#define LINE_DIVISOR     0x80
#define LINE_STATUS      (COM1 + 5)
#define STATUS_RECEIVED  0x01
#define STATUS_CAN_WRITE 0x20
#define STATUS_NO_PORT   0xff
#define WRITE_TIMEOUT_MS 1000

void serial_start(void)
{
    outb(LINE_CONTROL, LINE_DIVISOR);
    outb(DIVISOR_LOW, 1);
    outb(DIVISOR_HIGH, 0);
    outb(LINE_CONTROL, LINE_8N1);
    outb(INTERRUPTS, 0);
    outb(FIFO_CONTROL, FIFO_ENABLE);
}

static void put(char c)
{
    CLOCK_WAIT(inb(LINE_STATUS) & STATUS_CAN_WRITE, WRITE_TIMEOUT_MS);
    outb(DATA, c);
}

void serial_write(const char *text)
{
    for (; *text; text++) {
        if (*text == '\n')
            put('\r');
        put(*text);
    }
}

bool serial_poll(char *received)
{
    uint8_t status = inb(LINE_STATUS);

    if (status == STATUS_NO_PORT || !(status & STATUS_RECEIVED))
        return false;
    *received = inb(DATA);
    return true;
}

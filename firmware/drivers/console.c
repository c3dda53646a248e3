#include "firmware/drivers/console.h"

#include "firmware/cpu/x86.h"
#include "firmware/drivers/framebuffer.h"
#include "firmware/drivers/serial.h"

#define COLUMNS       80
#define CELLS         (COLUMNS * 25)
#define SCREEN        ((volatile uint16_t *)0xb8000)
#define GREY_ON_BLACK 0x0700

/* The CRT controller's index port, and its 16-bit registers, high byte first. */
#define CRTC        0x3d4
#define CRTC_START  0x0c
#define CRTC_CURSOR 0x0e

_Static_assert(CELLS == FRAMEBUFFER_CELLS, "both kinds of screen have the same cells");

static unsigned cursor;
static bool in_pixels;

static void put(unsigned cell, char character)
{
    if (in_pixels)
        framebuffer_put(cell, character);
    else
        SCREEN[cell] = GREY_ON_BLACK | (uint8_t)character;
}

static char get(unsigned cell)
{
    return in_pixels ? framebuffer_get(cell) : (char)SCREEN[cell];
}

static void set_crtc(uint8_t index, uint16_t value)
{
    outw(CRTC, (value & 0xff00) | index);
    outw(CRTC, value << 8 | (index + 1));
}

static void scroll(unsigned cells)
{
    for (unsigned i = 0; i < CELLS; i++)
        put(i, i + cells < CELLS ? get(i + cells) : ' ');
}

void console_start(void)
{
    serial_start();
    in_pixels = framebuffer_is_on();
    set_crtc(CRTC_START, 0);
    scroll(CELLS);
    cursor = 0;
}

void console_write(const char *text)
{
    for (const char *c = text; *c; c++) {
        if (*c == '\n')
            cursor += COLUMNS - cursor % COLUMNS;
        else if (*c == '\b')
            cursor -= cursor > 0;
        else
            put(cursor++, *c);
        if (cursor >= CELLS) {
            scroll(COLUMNS);
            cursor -= COLUMNS;
        }
    }
    set_crtc(CRTC_CURSOR, cursor);
    serial_write(text);
}

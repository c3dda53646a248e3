#include "firmware/drivers/framebuffer.h"

#include "firmware/boot/real_mode.h"
#include "firmware/cpu/x86.h"

#define GLYPH_WIDTH  8
#define GLYPH_HEIGHT 16
#define GLYPHS       (FRAMEBUFFER_FONT_SIZE / GLYPH_HEIGHT)
#define COLUMNS      (FRAMEBUFFER_WIDTH / GLYPH_WIDTH)
#define GREY         0xaaaaaa

/* The window shows one bank of 64 KiB. No row of a glyph crosses from one bank to the next. */
#define WINDOW      ((volatile uint32_t *)0xa0000)
#define BANK_PIXELS (0x10000 / sizeof(*WINDOW))

static char shown[FRAMEBUFFER_CELLS];
static unsigned bank;

static uint16_t read_register(uint16_t index)
{
    outw(DISPI_INDEX, index);
    return inw(DISPI_DATA);
}

bool framebuffer_is_on(void)
{
    return (read_register(DISPI_ID) & ~DISPI_ID_REVISION) == DISPI_ID_BOCHS &&
           read_register(DISPI_ENABLE) & DISPI_ENABLED;
}

static volatile uint32_t *reach(unsigned pixel)
{
    if (bank != pixel / BANK_PIXELS) {
        bank = pixel / BANK_PIXELS;
        outw(DISPI_INDEX, DISPI_BANK);
        outw(DISPI_DATA, bank);
    }
    return WINDOW + pixel % BANK_PIXELS;
}

void framebuffer_put(unsigned cell, char character)
{
    const uint8_t *glyph = (const uint8_t *)WAKE_FONT + (uint8_t)character % GLYPHS * GLYPH_HEIGHT;
    unsigned top = cell / COLUMNS * GLYPH_HEIGHT, left = cell % COLUMNS * GLYPH_WIDTH;

    if (framebuffer_get(cell) == character)
        return;
    shown[cell] = character;
    for (unsigned y = 0; y < GLYPH_HEIGHT; y++) {
        volatile uint32_t *pixels = reach((top + y) * FRAMEBUFFER_WIDTH + left);
        for (unsigned x = 0; x < GLYPH_WIDTH; x++)
            pixels[x] = glyph[y] << x & 0x80 ? GREY : 0;
    }
}

/* Setting the mode has cleared the screen, and chosen the first bank. */
char framebuffer_get(unsigned cell)
{
    return shown[cell] ?: ' ';
}

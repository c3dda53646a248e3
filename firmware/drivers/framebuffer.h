/*
 * ASCII text in pixels, on a card with Bochs' display interface, DISPI (QEMU's
 * docs/specs/standard-vga). The wake stub sets the mode, and the font lies at WAKE_FONT.
 *
 * Both may have been changed by an attacker, which can only change the picture: the pixels go
 * through the card's window at a fixed address, never to one that RAM or the card names.
 */
#pragma once

#define FRAMEBUFFER_WIDTH     640
#define FRAMEBUFFER_HEIGHT    400
#define FRAMEBUFFER_DEPTH     32
#define FRAMEBUFFER_CELLS     (80 * 25)
#define FRAMEBUFFER_FONT_SIZE (128 * 16) /* a byte for each row of a glyph */

#define DISPI_INDEX       0x1ce
#define DISPI_DATA        0x1cf
#define DISPI_ID          0
#define DISPI_ID_BOCHS    0xb0c0
#define DISPI_ID_REVISION 0x000f
#define DISPI_WIDTH       1
#define DISPI_HEIGHT      2
#define DISPI_DEPTH       3
#define DISPI_ENABLE      4
#define DISPI_ENABLED     0x01
#define DISPI_BANK        5

#ifndef __ASSEMBLER__
#include <stdbool.h>

/* True if there is such a card, and it shows pixels. */
bool framebuffer_is_on(void);

/* Cells count from the top left, row by row, and stay below FRAMEBUFFER_CELLS. */
void framebuffer_put(unsigned cell, char character);
char framebuffer_get(unsigned cell);
#endif

/* Text on the screen and the serial port. The card is in 80x25 text mode, or framebuffer.h's. */
#pragma once

/* Clears the screen. */
void console_start(void);

/* Understands newline and backspace. */
void console_write(const char *text);

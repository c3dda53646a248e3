/* Text on the VGA screen and the serial port together. The card must be in 80x25 text mode. */
#pragma once

/* Clears the screen. */
void console_start(void);

/* Understands newline and backspace. */
void console_write(const char *text);

/* The first serial port, polled, at 115200 baud. */
#pragma once
#include <stdbool.h>

void serial_start(void);
void serial_write(const char *text);
bool serial_poll(char *received);

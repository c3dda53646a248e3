/* The first serial port. */
#pragma once
#include "firmware/lib/types.h"

void uart_init(void);
void uart_put(char character);
__attribute__((format(printf, 1, 2))) void uart_print(const char *pattern, ...);
/* The next character, or -1 if none is waiting. */
int uart_get(void);
/* Chooses whether a waiting character raises IRQ_UART. */
void uart_listen(bool on);

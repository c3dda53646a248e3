/* Found before the real header: the I/O ports lead to a function that the test provides. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

__attribute__((weak)) uint32_t (*port_access)(uint16_t port, int size, bool write, uint32_t value);

#define inb(port)         port_access(port, 1, false, 0)
#define inw(port)         port_access(port, 2, false, 0)
#define inl(port)         port_access(port, 4, false, 0)
#define outw(port, value) port_access(port, 2, true, value)
#define outl(port, value) port_access(port, 4, true, value)

__attribute__((weak)) void clock_delay_us(uint32_t microseconds)
{
    (void)microseconds;
}

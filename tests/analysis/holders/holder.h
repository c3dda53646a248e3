/* A program that holds keys through one library. Each context gets the next key on its input. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each library's file has these. `release` is the library's own way to wipe its contexts. */
void hold(void);
void release(void);

/* The next key, of this size, which is valid until the next call. */
uint8_t *next_key(size_t size);

extern uint8_t data[4096], iv[16];

/* Wipe the registers and the dead stack, say so, and wait for a line of input. */
void rest(void);

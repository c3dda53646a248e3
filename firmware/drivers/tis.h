/* The TPM's FIFO interface (TCG PC Client Platform TPM Profile, 6.5). */
#pragma once
#include "firmware/lib/types.h"

/* Takes the TPM at a locality from 0 to 3. False if there is none. */
bool tis_open(unsigned locality);

/* Sends a command and overwrites it with the reply. Returns the reply's size, or 0 on failure. */
size_t tis_exchange(uint8_t *buffer, size_t command_size, size_t capacity);

void tis_close(void);

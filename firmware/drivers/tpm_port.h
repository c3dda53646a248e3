/* The PC's TPM, through whichever interface it has (TCG PC Client Platform TPM Profile, 6). */
#pragma once
#include "firmware/lib/types.h"

/* Takes the TPM at a locality from 0 to 3. False if there is none that can be driven. */
bool tpm_port_open(unsigned locality);

/* Sends a command and overwrites it with the reply. Returns the reply's size, or 0 on failure. */
size_t tpm_port_exchange(uint8_t *buffer, size_t command_size, size_t capacity);

void tpm_port_close(void);

/* Whether the TPM has more than locality 0, as a dynamic launch needs. */
bool tpm_port_has_localities(void);

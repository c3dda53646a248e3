/* The key is made once, before the guest starts. That is the only time that it is in RAM. */
#pragma once

/* From the TPM's random numbers, or from a password. */
void key_make(void);

/* Into this core's debug registers. */
void key_load(void);

/* Once every core has it. */
void key_forget(void);

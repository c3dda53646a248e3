/* Exceptions. An NMI is ignored, and all others are fatal. */
#pragma once

/* Builds the table, and loads it on this core. */
void traps_start(void);

/* Loads the table on one more core. */
void traps_join(void);

/* The payload provides this. It runs on the stack of the code that faulted. */
_Noreturn void trap_fatal(void);

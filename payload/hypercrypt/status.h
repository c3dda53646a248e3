/* What the hypervisor tells the outside: its words on the console, and its counters in RAM. */
#pragma once
#include "firmware/lib/types.h"

struct span {
    uint64_t base, size;
};

/* None of it is secret. The guest cannot read it; the host finds it by its symbol. */
extern struct status {
    uint64_t faults, read_ahead, decrypted, encrypted, drained; /* pages, since the guest started */
    uint64_t drains;   /* how often the window was searched for idle pages */
    uint64_t resident; /* pages in the window now */
    uint64_t salt;     /* of a key that comes from a password */
    struct span arena, window, bounce;
    struct span trace; /* a reference (see ahead.h) for each fault, until it is full */
} hypercrypt_status;

/* Writes a line, in which a # stands for `number`. */
void say(const char *text, uint64_t number);

/* Before the guest starts: gives the reason why it will not, and halts. */
_Noreturn void refuse(const char *reason, uint64_t number);

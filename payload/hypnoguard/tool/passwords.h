#pragma once
#include "payload/hypnoguard/unlock/vault.h"

struct passwords {
    struct typed_line lines[HG_PASSWORDS]; /* the right one first */
    int deletion_count;
};

/*
 * Asks on the terminal, or reads standard input. `wanted` is the number of deletion passwords, or
 * NOT_GIVEN; then there must be at least as many as `before`.
 */
void read_passwords(const struct keymap *map, int wanted, int before, struct passwords *passwords);

/* Turns the terminal's echo back on, if a failure left it off. */
void restore_terminal(void);

/* The layout that Linux's console has now. */
#pragma once
#include "firmware/lib/keymap.h"

void capture_keymap(struct keymap *map);

/* Whether some key, or some dead key and another, gives this character at the prompt. */
bool can_type(const struct keymap *map, uint32_t character);

/* What the owner sees and types. */
#pragma once
#include "firmware/lib/keymap.h"

#define HG_SAY_PASSWORD   "Password: "
#define HG_SAY_WRONG      "Wrong password. Tries left: "
#define HG_SAY_RIGHT      "Password accepted.\n"
#define HG_SAY_DELETED    "The key has been deleted. This memory can never be decrypted.\n"
#define HG_SAY_NONCE      "Verifier's nonce (or exit): "
#define HG_SAY_BAD_HEADER "The sleep header is not authentic, or comes from an earlier sleep.\n"
#define HG_SAY_BAD_MEMORY "Memory was changed during sleep, and has been wiped.\n"
#define HG_SAY_NO_ACCESS  "The TPM holds no key for this launch.\n"
#define HG_SAY_TPM_FAILED "The TPM failed, or its replies were changed.\n"

/* Both wait for a line that is not empty. A password comes from a keyboard, and has no echo. */
void hg_ask_password(const struct keymap *map, struct typing *typing, struct typed_line *line);
void hg_ask_nonce(const struct keymap *map, struct typing *typing, struct typed_line *line);

void hg_say_number(uint8_t number);

/* As many lines as it takes, each the label, a space and hex digits. */
void hg_say_hex(const char *label, const uint8_t *data, size_t size);

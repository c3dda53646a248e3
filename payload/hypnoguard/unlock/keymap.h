/* The console's keyboard layout as it was at enrolment, and typing on it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "firmware/lib/key.h"

#define HG_KEYS    128
#define HG_ACCENTS 192

/* A plane's number is the sum of the modifiers in force. */
#define HG_PLANE_SHIFT 1
#define HG_PLANE_ALTGR 2
#define HG_PLANE_CAPS  4
#define HG_PLANES      8

/* A symbol is a Unicode character below U+10000, or one of these, which lie among the surrogates.
 */
enum hg_symbol {
    HG_SYMBOL_NONE = 0,
    HG_SYMBOL_SHIFT = 0xd800,
    HG_SYMBOL_ALTGR,
    HG_SYMBOL_CAPS_LOCK,
    HG_SYMBOL_ENTER,
    HG_SYMBOL_BACKSPACE,
    HG_SYMBOL_ESCAPE,
    HG_SYMBOL_DEAD = 0xdc00, /* plus the Latin-1 character that names the accent */
    HG_SYMBOL_LAST = 0xdfff,
};

struct hg_accent {
    uint16_t accent, base, result;
};

struct hg_keymap {
    uint16_t symbols[HG_PLANES][HG_KEYS];
    struct hg_accent accents[HG_ACCENTS]; /* unused ones are zero */
};

#define HG_LINE_SIZE 128

/* UTF-8, padded with zeros, so that every password has the same size on the TPM's bus. */
struct hg_line {
    uint8_t text[HG_LINE_SIZE];
    uint32_t size;
    uint32_t excess; /* characters that did not fit; such a line equals no password */
};

/* Starts as zeros. */
struct hg_typing {
    uint8_t held[HG_KEYS]; /* the plane bit that each key holds down */
    bool caps_lock, caps_key_down;
    uint16_t accent; /* of a dead key that waits for its letter */
};

static inline bool hg_is_character(uint16_t symbol)
{
    return symbol >= ' ' && (symbol < HG_SYMBOL_SHIFT || symbol > HG_SYMBOL_LAST);
}

static inline bool hg_is_dead(uint16_t symbol)
{
    return symbol >= HG_SYMBOL_DEAD && symbol <= HG_SYMBOL_LAST;
}

/* Edits the line as Linux's console would. Returns true when the symbol ends the line. */
bool hg_type_symbol(const struct hg_keymap *map, struct hg_typing *typing, uint16_t symbol,
                    struct hg_line *line);

/* The same for a key going down or up. */
bool hg_type_key(const struct hg_keymap *map, struct hg_typing *typing, struct key_event event,
                 struct hg_line *line);

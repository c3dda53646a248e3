/* A keyboard layout, and typing a line on it. */
#pragma once
#include "firmware/lib/key.h"
#include "firmware/lib/types.h"

#define KEYMAP_KEYS    128
#define KEYMAP_ACCENTS 192

/* A plane's number is the sum of the modifiers in force. */
#define KEYMAP_PLANE_SHIFT 1
#define KEYMAP_PLANE_ALTGR 2
#define KEYMAP_PLANE_CAPS  4
#define KEYMAP_PLANES      8

/* A symbol is a Unicode character below U+10000, or one of these, which lie among the surrogates.
 */
enum keymap_symbol {
    SYMBOL_NONE = 0,
    SYMBOL_SHIFT = 0xd800,
    SYMBOL_ALTGR,
    SYMBOL_CAPS_LOCK,
    SYMBOL_ENTER,
    SYMBOL_BACKSPACE,
    SYMBOL_ESCAPE,
    SYMBOL_DEAD = 0xdc00, /* plus the Latin-1 character that names the accent */
    SYMBOL_LAST = 0xdfff,
};

struct keymap_accent {
    uint16_t accent, base, result;
};

struct keymap {
    uint16_t symbols[KEYMAP_PLANES][KEYMAP_KEYS];
    struct keymap_accent accents[KEYMAP_ACCENTS]; /* unused ones are zero */
};

#define TYPED_LINE_SIZE 128

/* UTF-8, padded with zeros, so that every password has the same size on the TPM's bus. */
struct typed_line {
    uint8_t text[TYPED_LINE_SIZE];
    uint32_t size;
    uint32_t excess; /* characters that did not fit; such a line equals no password */
};

/* Starts as zeros. */
struct typing {
    uint8_t held[KEYMAP_KEYS]; /* the plane bit that each key holds down */
    bool caps_lock, caps_key_down;
    uint16_t accent; /* of a dead key that waits for its letter */
};

static inline bool keymap_is_character(uint16_t symbol)
{
    return symbol >= ' ' && (symbol < SYMBOL_SHIFT || symbol > SYMBOL_LAST);
}

static inline bool keymap_is_dead(uint16_t symbol)
{
    return symbol >= SYMBOL_DEAD && symbol <= SYMBOL_LAST;
}

/* The symbol for a byte from a terminal. */
uint16_t keymap_ascii_symbol(uint8_t byte);

/* Edits the line as Linux's console would. Returns true when the symbol ends the line. */
bool keymap_type_symbol(const struct keymap *map, struct typing *typing, uint16_t symbol,
                        struct typed_line *line);

/* The same for a key going down or up. */
bool keymap_type_key(const struct keymap *map, struct typing *typing, struct key_event event,
                     struct typed_line *line);

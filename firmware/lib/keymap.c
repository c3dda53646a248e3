/* Dead keys behave as in Linux's drivers/tty/vt/keyboard.c, so that a password types the same. */
#include "firmware/lib/keymap.h"

#include "firmware/lib/string.h"

#define ASCII_DELETE 0x7f

#define UTF8_TAIL(bits)    (0x80 | ((bits)&0x3f))
#define IS_UTF8_TAIL(byte) (((byte)&0xc0) == 0x80)

uint16_t keymap_ascii_symbol(uint8_t byte)
{
    if (byte == '\r' || byte == '\n')
        return SYMBOL_ENTER;
    if (byte == '\b' || byte == ASCII_DELETE)
        return SYMBOL_BACKSPACE;
    return byte < ASCII_DELETE ? byte : SYMBOL_NONE;
}

static void append(struct typed_line *line, uint16_t character)
{
    uint32_t size = character < 0x80 ? 1 : character < 0x800 ? 2 : 3;
    if (line->excess || line->size + size > TYPED_LINE_SIZE) {
        line->excess++;
        return;
    }
    uint8_t *text = line->text + line->size;
    line->size += size;
    for (uint32_t i = size - 1; i > 0; i--, character >>= 6)
        text[i] = UTF8_TAIL(character);
    text[0] = character | (size == 1 ? 0 : size == 2 ? 0xc0 : 0xe0);
}

static void erase(struct typed_line *line)
{
    if (line->excess) {
        line->excess--;
        return;
    }
    for (bool more = true; more && line->size;) {
        more = IS_UTF8_TAIL(line->text[line->size - 1]);
        line->text[--line->size] = 0;
    }
}

/* What a character becomes after a dead key. An accent that does not combine stands alone. */
static uint16_t combine(const struct keymap *map, uint16_t accent, uint16_t character,
                        struct typed_line *line)
{
    if (!accent)
        return character;
    for (size_t i = 0; i < KEYMAP_ACCENTS; i++)
        if (map->accents[i].accent == accent && map->accents[i].base == character)
            return map->accents[i].result;
    if (character == ' ' || character == accent)
        return accent;
    append(line, accent);
    return character;
}

bool keymap_type_symbol(const struct keymap *map, struct typing *typing, uint16_t symbol,
                        struct typed_line *line)
{
    uint16_t accent = typing->accent;
    typing->accent = 0;
    if (keymap_is_character(symbol))
        append(line, combine(map, accent, symbol, line));
    else if (keymap_is_dead(symbol))
        typing->accent = combine(map, accent, symbol - SYMBOL_DEAD, line);
    else if (symbol == SYMBOL_ESCAPE)
        memset(line, 0, sizeof *line);
    else if (symbol == SYMBOL_BACKSPACE && !accent)
        erase(line);
    else if (symbol == SYMBOL_ENTER && accent)
        append(line, accent);
    else if (symbol != SYMBOL_BACKSPACE)
        typing->accent = accent;
    return symbol == SYMBOL_ENTER;
}

bool keymap_type_key(const struct keymap *map, struct typing *typing, struct key_event event,
                     struct typed_line *line)
{
    if (event.code >= KEYMAP_KEYS)
        return false;
    unsigned plane = typing->caps_lock ? KEYMAP_PLANE_CAPS : 0;
    for (size_t code = 0; code < KEYMAP_KEYS; code++)
        plane |= typing->held[code];
    uint16_t symbol = map->symbols[plane % KEYMAP_PLANES][event.code];

    if (!event.pressed)
        typing->held[event.code] = 0;
    else if (symbol == SYMBOL_SHIFT)
        typing->held[event.code] = KEYMAP_PLANE_SHIFT;
    else if (symbol == SYMBOL_ALTGR)
        typing->held[event.code] = KEYMAP_PLANE_ALTGR;
    if (symbol == SYMBOL_CAPS_LOCK) {
        typing->caps_lock ^= event.pressed && !typing->caps_key_down; /* a held key repeats */
        typing->caps_key_down = event.pressed;
    }
    return event.pressed && keymap_type_symbol(map, typing, symbol, line);
}

/* Key symbols are read as Linux's drivers/tty/vt/keyboard.c reads them. */
#include "payload/hypnoguard/tool/console.h"

#include <fcntl.h>
#include <linux/input-event-codes.h>
#include <linux/kd.h>
#include <linux/keyboard.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "payload/hypnoguard/tool/fail.h"

#define CONSOLE      "/dev/tty0"
#define UNICODE_MARK 0xf000 /* KDGKBENT gives a character XOR this */
#define TYPED_LIMIT  0x1000 /* and a type and value below this */
#define ESCAPE       0x1b
#define DELETE       0x7f

static const char dead_accents[] = "`'^~\",_U.*=cki#o!?+-)(:n;$@";
static const char keypad[] = "0123456789+-*/\r,.?()#"; /* Num Lock counts as on */

static uint16_t read_entry(int console, unsigned table, unsigned code)
{
    struct kbentry entry = {.kb_table = table, .kb_index = code};
    if (ioctl(console, KDGKBENT, &entry))
        fail_on_file(BROKEN, "read the keyboard layout from", CONSOLE);
    return entry.kb_value;
}

static uint16_t from_character(uint16_t character)
{
    if (character == '\r')
        return SYMBOL_ENTER;
    if (character == '\b' || character == DELETE)
        return SYMBOL_BACKSPACE;
    if (character == ESCAPE)
        return SYMBOL_ESCAPE;
    return keymap_is_character(character) ? character : SYMBOL_NONE;
}

static uint16_t from_entry(uint16_t entry, uint16_t caps_key)
{
    unsigned value = KVAL(entry);
    if (entry >= TYPED_LIMIT)
        return from_character(entry ^ UNICODE_MARK);
    if (entry == K_CAPS || (entry == caps_key && KTYP(entry) == KT_LOCK))
        return SYMBOL_CAPS_LOCK;
    if (entry == K_SHIFT || entry == K_CAPSSHIFT)
        return SYMBOL_SHIFT;
    if (entry == K_ALTGR)
        return SYMBOL_ALTGR;
    if (entry == K_ENTER)
        return SYMBOL_ENTER;
    if (KTYP(entry) == KT_LATIN || KTYP(entry) == KT_LETTER)
        return from_character(value);
    if (KTYP(entry) == KT_PAD && value < strlen(keypad))
        return from_character(keypad[value]);
    if (KTYP(entry) == KT_DEAD && value < strlen(dead_accents))
        return SYMBOL_DEAD + dead_accents[value];
    return KTYP(entry) == KT_DEAD2 ? SYMBOL_DEAD + value : SYMBOL_NONE;
}

static bool has_symbol(const struct keymap *map, uint32_t symbol)
{
    for (unsigned plane = 0; plane < KEYMAP_PLANES; plane++)
        for (unsigned code = 0; code < KEYMAP_KEYS; code++)
            if (map->symbols[plane][code] == symbol)
                return true;
    return false;
}

/*
 * Caps Lock either inverts Shift for letters, or, in the maps of Debian's console-setup, locks
 * another modifier and so selects other tables.
 */
static void capture_plane(int console, unsigned plane, uint16_t caps_key, uint16_t *symbols)
{
    bool caps = plane & KEYMAP_PLANE_CAPS, locks = KTYP(caps_key) == KT_LOCK;
    unsigned table = (plane & KEYMAP_PLANE_SHIFT ? 1 << KG_SHIFT : 0) |
                     (plane & KEYMAP_PLANE_ALTGR ? 1 << KG_ALTGR : 0);
    if (caps && locks)
        table ^= 1 << KVAL(caps_key) % NR_SHIFT;
    for (unsigned code = 1; code < KEYMAP_KEYS; code++) {
        uint16_t entry = read_entry(console, table, code);
        if (caps && !locks && KTYP(entry) == KT_LETTER &&
            read_entry(console, table ^ 1 << KG_SHIFT, 0) != K_NOSUCHMAP)
            entry = read_entry(console, table ^ 1 << KG_SHIFT, code);
        symbols[code] = from_entry(entry, caps_key);
    }
}

static void capture_accents(int console, struct keymap *map)
{
    struct kbdiacrsuc table;
    size_t count = 0;
    if (ioctl(console, KDGKBDIACRUC, &table))
        fail_on_file(BROKEN, "read the dead keys from", CONSOLE);
    for (size_t i = 0; i < table.kb_cnt && count < KEYMAP_ACCENTS; i++) {
        struct kbdiacruc entry = table.kbdiacruc[i];
        if (entry.diacr <= UINT8_MAX && has_symbol(map, SYMBOL_DEAD + entry.diacr) &&
            (entry.base | entry.result) <= UINT16_MAX && keymap_is_character(entry.result))
            map->accents[count++] = (struct keymap_accent){entry.diacr, entry.base, entry.result};
    }
}

void capture_keymap(struct keymap *map)
{
    int console = open(CONSOLE, O_RDONLY | O_NOCTTY);
    if (console < 0)
        fail_on_file(BROKEN, "read the keyboard layout from", CONSOLE);
    memset(map, 0, sizeof *map);
    uint16_t caps_key = read_entry(console, 0, KEY_CAPSLOCK);

    /* A plane that no key leads to stays empty. Each is reached from one with a lower number. */
    for (unsigned plane = 0; plane < KEYMAP_PLANES; plane++)
        if ((!(plane & KEYMAP_PLANE_SHIFT) || has_symbol(map, SYMBOL_SHIFT)) &&
            (!(plane & KEYMAP_PLANE_ALTGR) || has_symbol(map, SYMBOL_ALTGR)) &&
            (!(plane & KEYMAP_PLANE_CAPS) || has_symbol(map, SYMBOL_CAPS_LOCK)))
            capture_plane(console, plane, caps_key, map->symbols[plane]);
    capture_accents(console, map);
    close(console);
    if (!has_symbol(map, SYMBOL_ENTER))
        fail(BROKEN, "the console's keyboard layout has no Enter key");
}

bool can_type(const struct keymap *map, uint32_t character)
{
    if (character > UINT16_MAX || !keymap_is_character(character))
        return false;
    if (has_symbol(map, character))
        return true;

    /* Otherwise let the prompt's own code try each dead key before each other key. */
    for (unsigned accent = 1; accent <= UINT8_MAX; accent++) {
        struct typed_line wanted = {0};
        if (!has_symbol(map, SYMBOL_DEAD + accent))
            continue;
        keymap_type_symbol(map, &(struct typing){0}, character, &wanted);
        for (unsigned key = 0; key < KEYMAP_PLANES * KEYMAP_KEYS; key++) {
            struct typing typing = {.accent = accent};
            struct typed_line line = {0};
            uint16_t symbol = map->symbols[key / KEYMAP_KEYS][key % KEYMAP_KEYS];
            if (keymap_is_character(symbol) && !keymap_type_symbol(map, &typing, symbol, &line) &&
                !memcmp(&line, &wanted, sizeof line))
                return true;
        }
    }
    return false;
}

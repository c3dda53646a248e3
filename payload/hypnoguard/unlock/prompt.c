#include "payload/hypnoguard/unlock/prompt.h"

#include <string.h>

#include "payload/hypnoguard/platform.h"

#define BYTES_PER_LINE 32
#define MOST_STALE     256

/* The key that woke the machine must not become part of a password, and cost a try. */
static void drop_stale_keys(const struct keymap *map, struct typing *typing,
                            struct typed_line *line)
{
    struct key_event event;
    for (size_t i = 0; i < MOST_STALE && hg_poll_key(&event); i++)
        keymap_type_key(map, typing, event, line);
    typing->accent = 0;
    memset(line, 0, sizeof *line);
}

void hg_ask_password(const struct keymap *map, struct typing *typing, struct typed_line *line)
{
    struct key_event event;
    drop_stale_keys(map, typing, line);
    hg_say(HG_SAY_PASSWORD);
    while (!(hg_poll_key(&event) && keymap_type_key(map, typing, event, line) && line->size))
        ;
    /* 0xff is in no UTF-8 text. */
    if (line->excess)
        line->text[0] = 0xff;
    hg_say("\n");
}

static void echo(const struct typed_line *line, uint32_t *shown)
{
    for (; *shown > line->size; --*shown)
        hg_say("\b \b");
    for (; *shown < line->size; ++*shown)
        hg_say((char[]){line->text[*shown] <= '~' ? line->text[*shown] : '?', 0});
}

void hg_ask_nonce(const struct keymap *map, struct typing *typing, struct typed_line *line)
{
    struct key_event event;
    char received;
    uint32_t shown = 0;
    drop_stale_keys(map, typing, line);
    hg_say(HG_SAY_NONCE);
    for (bool ended = false; !ended || !line->size; echo(line, &shown))
        if (hg_poll_key(&event))
            ended = keymap_type_key(map, typing, event, line);
        else
            ended = hg_poll_serial(&received) &&
                    keymap_type_symbol(map, typing, keymap_ascii_symbol(received), line);
    hg_say("\n");
}

void hg_say_number(uint8_t number)
{
    char digits[] = {'0' + number / 100, '0' + number / 10 % 10, '0' + number % 10, 0};
    hg_say(digits + (number < 100) + (number < 10));
}

void hg_say_hex(const char *label, const uint8_t *data, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        if (i % BYTES_PER_LINE == 0) {
            hg_say(label);
            hg_say(" ");
        }
        hg_say((char[]){digits[data[i] >> 4], digits[data[i] & 0xf], 0});
        if ((i + 1) % BYTES_PER_LINE == 0 || i + 1 == size)
            hg_say("\n");
    }
}

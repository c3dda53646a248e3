#include "payload/hypnoguard/tool/passwords.h"

#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "payload/hypnoguard/tool/console.h"
#include "payload/hypnoguard/tool/direct.h"
#include "payload/hypnoguard/tool/fail.h"
#include "payload/hypnoguard/tool/options.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NOT_UTF8        UINT32_MAX
#define TERMINAL_LINE   4096 /* Linux's longest */

static struct termios terminal;
static bool echo_is_off;

static const char *title(int number)
{
    static char text[32];
    snprintf(text, sizeof text, "deletion password %d", number);
    return number ? text : "the password";
}

/* Only what the prompt can produce: up to three bytes, in the shortest form. */
static uint32_t next_character(const uint8_t **text, const uint8_t *end)
{
    uint32_t first = *(*text)++;
    if (first < 0x80)
        return first;
    int tail = first < 0xe0 ? 1 : 2;
    uint32_t character = first & (0x3f >> tail);
    for (int i = 0; i < tail; i++) {
        if (*text == end || (**text & 0xc0) != 0x80)
            return NOT_UTF8;
        character = character << 6 | (*(*text)++ & 0x3f);
    }
    bool shortest = character >= (tail == 1 ? 0x80 : 0x800);
    return first >= 0xc0 && first < 0xf0 && shortest ? character : NOT_UTF8;
}

static void add_password(const struct keymap *map, struct passwords *passwords, int number,
                         const uint8_t *text, size_t size)
{
    if (number == HG_PASSWORDS)
        fail(BAD_INPUT, "there can be at most %d deletion passwords", HG_PASSWORDS - 1);
    if (!size)
        fail(BAD_INPUT, "%s is empty", title(number));
    if (size > TYPED_LINE_SIZE)
        fail(BAD_INPUT, "%s is longer than %d bytes", title(number), TYPED_LINE_SIZE);
    const uint8_t *at = text, *end = text + size;
    for (int place = 1; at < end; place++)
        if (!can_type(map, next_character(&at, end)))
            fail(BAD_INPUT,
                 "character %d of %s cannot be typed on the console's keyboard layout, or is not "
                 "UTF-8",
                 place, title(number));

    struct typed_line *line = &passwords->lines[number];
    memcpy(line->text, text, size);
    line->size = size;
    for (int other = 0; other < number; other++)
        if (!memcmp(line, &passwords->lines[other], sizeof *line))
            fail(BAD_INPUT, "%s repeats an earlier password", title(number));
    passwords->deletion_count = number;
}

static void read_lines(const struct keymap *map, struct passwords *passwords)
{
    struct direct_buffer buffer;
    uint8_t *at = buffer.bytes, *end = at + read_direct(STDIN_FILENO, "standard input", &buffer);
    size_t mark = strlen(BYTE_ORDER_MARK);
    if ((size_t)(end - at) >= mark && !memcmp(at, BYTE_ORDER_MARK, mark))
        at += mark;
    for (int number = 0; at < end || !number; at++) {
        const uint8_t *start = at;
        while (at < end && *at != '\n' && *at != '\r')
            at++;
        if (at > start || !number)
            add_password(map, passwords, number++, start, at - start);
    }
}

static size_t ask(const char *verb, int number, uint8_t text[TERMINAL_LINE])
{
    fprintf(stderr, "%s %s: ", verb, title(number));
    ssize_t size = read(STDIN_FILENO, text, TERMINAL_LINE);
    fputc('\n', stderr);
    if (size <= 0 || text[size - 1] != '\n')
        fail(BAD_INPUT, "%s was not entered", title(number));
    return size - 1;
}

static void ask_each_twice(const struct keymap *map, int deletion_count,
                           struct passwords *passwords)
{
    tcgetattr(STDIN_FILENO, &terminal);
    struct termios silent = terminal;
    silent.c_lflag = (silent.c_lflag & ~(ECHO | ECHONL)) | ICANON;
    silent.c_iflag |= IUTF8; /* so that Backspace erases a whole character, as at the prompt */
    echo_is_off = true;
    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &silent))
        fail_on_file(BROKEN, "turn off the echo of", "the terminal");
    for (int number = 0; number <= deletion_count; number++) {
        uint8_t first[TERMINAL_LINE], second[TERMINAL_LINE];
        size_t size = ask("Type", number, first);
        add_password(map, passwords, number, first, size);
        if (ask("Repeat", number, second) != size || memcmp(first, second, size))
            fail(BAD_INPUT, "the two entries of %s differ", title(number));
    }
    restore_terminal();
}

void restore_terminal(void)
{
    if (echo_is_off)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &terminal);
    echo_is_off = false;
}

void read_passwords(const struct keymap *map, int wanted, int before, struct passwords *passwords)
{
    memset(passwords, 0, sizeof *passwords);
    if (isatty(STDIN_FILENO))
        ask_each_twice(map, wanted == NOT_GIVEN ? before : wanted, passwords);
    else
        read_lines(map, passwords);

    int count = passwords->deletion_count;
    if (wanted != NOT_GIVEN && count != wanted)
        fail(BAD_INPUT, "--deletion-passwords is %d, but standard input holds %d", wanted, count);
    if (wanted == NOT_GIVEN && count < before)
        fail(BAD_INPUT,
             "the enrolment has %d deletion passwords, and standard input holds %d; give them all, "
             "or confirm with --deletion-passwords %d",
             before, count, count);
}

#include "firmware/arm/format.h"

#include "firmware/lib/string.h"
#include "firmware/lib/types.h"

struct field {
    size_t width;
    bool left, zeros;
};

static size_t put_field(void (*put)(char), struct field field, const char *text, size_t length)
{
    size_t gap = field.width > length ? field.width - length : 0, total = gap + length;
    if (field.zeros && *text == '-') {
        put(*text++);
        length--;
    }
    for (; gap && !field.left; gap--)
        put(field.zeros ? '0' : ' ');
    while (length--)
        put(*text++);
    while (gap--)
        put(' ');
    return total;
}

static size_t put_number(void (*put)(char), struct field field, char kind, uint64_t number)
{
    char digits[21], *end = digits + sizeof(digits), *first = end;
    unsigned base = kind == 'x' ? 16 : 10;
    bool negative = kind == 'd' && (int64_t)number < 0;
    if (negative)
        number = -number;
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    if (negative)
        *--first = '-';
    return put_field(put, field, first, end - first);
}

int format(void (*put)(char), const char *pattern, va_list arguments)
{
    size_t total = 0;
    for (; *pattern; pattern++) {
        struct field field = {0};
        if (*pattern != '%') {
            total += put_field(put, field, pattern, 1);
            continue;
        }
        for (pattern++; *pattern == '-' || *pattern == '0'; pattern++)
            *(*pattern == '-' ? &field.left : &field.zeros) = true;
        for (; *pattern >= '0' && *pattern <= '9'; pattern++)
            field.width = field.width * 10 + *pattern - '0';
        bool wide = pattern[0] == 'l' && pattern[1] == 'l';
        while (*pattern == 'l' || *pattern == 'z')
            pattern++;

        char kind = *pattern;
        if (kind == 'd') {
            int64_t number = wide ? va_arg(arguments, int64_t) : va_arg(arguments, int);
            total += put_number(put, field, kind, number);
        } else if (kind == 'u' || kind == 'x') {
            uint64_t number = wide ? va_arg(arguments, uint64_t) : va_arg(arguments, unsigned);
            total += put_number(put, field, kind, number);
        } else if (kind == 's') {
            const char *text = va_arg(arguments, const char *);
            total += put_field(put, field, text, strlen(text));
        } else if (kind == 'c' || kind == '%') {
            char character = kind == 'c' ? va_arg(arguments, int) : kind;
            total += put_field(put, field, &character, 1);
        } else {
            return -1;
        }
    }
    return total;
}

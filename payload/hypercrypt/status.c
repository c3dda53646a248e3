#include "payload/hypercrypt/status.h"

#include "firmware/cpu/x86.h"
#include "firmware/drivers/console.h"

struct status hypercrypt_status;

static void write_number(uint64_t number)
{
    if (number >= 10)
        write_number(number / 10);
    console_write((char[]){'0' + number % 10, 0});
}

static void write_line(const char *start, const char *text, uint64_t number)
{
    console_write(start);
    for (; *text; text++)
        if (*text == '#')
            write_number(number);
        else
            console_write((char[]){*text, 0});
    console_write("\n");
}

void say(const char *text, uint64_t number)
{
    write_line("hypercrypt: ", text, number);
}

void refuse(const char *reason, uint64_t number)
{
    write_line("hypercrypt: refused: ", reason, number);
    halt_forever();
}

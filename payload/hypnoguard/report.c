#include "payload/hypnoguard/report.h"

#include "firmware/cpu/x86.h"
#include "firmware/drivers/serial.h"

#define DECIMAL_SIZE sizeof("18446744073709551615")

static const char *decimal(uint64_t value, char text[DECIMAL_SIZE])
{
    char *digit = text + DECIMAL_SIZE - 1;

    *digit = '\0';
    do
        *--digit = '0' + value % 10;
    while (value /= 10);
    return digit;
}

void hg_report(const char *verb, const struct hg_header *header, const struct cipher *cipher,
               unsigned cores)
{
    char size_text[DECIMAL_SIZE], cores_text[DECIMAL_SIZE];
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < header->chunk_count; i++)
        bytes += hg_chunk(header, i)->size;
    /* clang-format off */
    const char *words[] = {
        "hypnoguard: ", verb, " ", decimal(bytes / 1024, size_text), " KiB with ", cipher->name,
        " (", cipher->isa, ") on ", decimal(cores, cores_text), cores == 1 ? " core\n" : " cores\n",
    };
    /* clang-format on */
    serial_start();
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        serial_write(words[i]);
}

/*
 * The least that has a disk key and a page cache. Its owner sends the key and then sector 0, as
 * lines of hex. For each later line it copies its cached sector to sector 1, which it prints.
 */
#include "firmware/boot/multiboot.h"
#include "firmware/cpu/x86.h"
#include "firmware/drivers/serial.h"
#include "firmware/lib/string.h"
#include "payload/bare/volume.h"

static const char digits[] = "0123456789abcdef";
static uint8_t cached[SECTOR_SIZE];

/* Returns how many bytes the line had, which may be more than `room`. Nothing is echoed. */
static size_t read_line(uint8_t *bytes, size_t room)
{
    for (size_t count = 0;; count++) {
        char digit;

        while (!serial_poll(&digit))
            cpu_relax();
        if (digit == '\n')
            return count / 2;
        if (count / 2 < room)
            bytes[count / 2] = bytes[count / 2] << 4 | (digit - (digit > '9' ? 'a' - 10 : '0'));
    }
}

static void print_line(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        serial_write((char[]){digits[bytes[i] >> 4], digits[bytes[i] & 15], 0});
    serial_write("\n");
}

static bool unlock(void)
{
    uint8_t key[MAX_KEY_SIZE] = {};
    size_t size = read_line(key, sizeof key);
    bool opened = size <= sizeof key && volume_open(key, size);

    wipe(key, sizeof key);
    return opened;
}

void guest_main(uintptr_t information)
{
    (void)information;
    serial_start();
    serial_write("victim: key?\n");
    if (!unlock() || read_line(cached, sizeof cached) != sizeof cached) {
        serial_write("victim: failed: the key or the sector has the wrong size\n");
        return;
    }
    volume_crypt(true, 0, cached);
    for (;;) {
        uint8_t copy[SECTOR_SIZE];

        read_line(NULL, 0);
        volume_crypt(false, 1, memcpy(copy, cached, sizeof copy));
        serial_write("victim: wrote ");
        print_line(copy, sizeof copy);
    }
}

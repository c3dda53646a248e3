#include "firmware/drivers/tis.h"

#include "firmware/cpu/x86.h"
#include "firmware/platform/clock.h"

#define TIS_BASE            0xfed40000u
#define SOFTWARE_LOCALITIES 4
#define ACCESS              0x00
#define ACCESS_REQUEST      0x02
#define ACCESS_ACTIVE       0x20 /* writing it gives the locality up */
#define ACCESS_RESERVED     0x40 /* reads as 1 only where nothing answers */
#define ACCESS_VALID        0x80
#define STATUS              0x18
#define STATUS_AVAILABLE    0x10
#define STATUS_GO           0x20
#define STATUS_READY        0x40
#define STATUS_VALID        0x80
#define FIFO                0x24

#define REPLY_HEADER_SIZE    10
#define REPLY_SIZE_OFFSET    2
#define INTERFACE_TIMEOUT_MS 2000
#define COMMAND_TIMEOUT_MS   90000

static uintptr_t registers;

static bool is_active(void)
{
    uint8_t access = mmio_read8(registers + ACCESS);

    return (access & (ACCESS_VALID | ACCESS_RESERVED | ACCESS_ACTIVE)) ==
           (ACCESS_VALID | ACCESS_ACTIVE);
}

static bool status_has(uint8_t bits)
{
    return (mmio_read8(registers + STATUS) & bits) == bits;
}

static unsigned burst_count(void)
{
    return mmio_read32(registers + STATUS) >> 8 & 0xffff;
}

bool tis_open(unsigned locality)
{
    for (unsigned other = 0; other < SOFTWARE_LOCALITIES; other++)
        mmio_write8(TIS_BASE + other * PAGE_SIZE + ACCESS, ACCESS_ACTIVE);
    registers = TIS_BASE + locality * PAGE_SIZE;
    mmio_write8(registers + ACCESS, ACCESS_REQUEST);
    return CLOCK_WAIT(is_active(), INTERFACE_TIMEOUT_MS / 10);
}

static bool transfer(uint8_t *bytes, size_t size, bool sending)
{
    unsigned burst = 0;

    for (size_t i = 0; i < size; i++, burst--) {
        if (!burst && !CLOCK_WAIT((burst = burst_count()), INTERFACE_TIMEOUT_MS))
            return false;
        if (sending)
            mmio_write8(registers + FIFO, bytes[i]);
        else
            bytes[i] = mmio_read8(registers + FIFO);
    }
    return true;
}

static size_t receive(uint8_t *buffer, size_t capacity)
{
    uint32_t size;

    if (!CLOCK_WAIT(status_has(STATUS_VALID | STATUS_AVAILABLE), COMMAND_TIMEOUT_MS) ||
        capacity < REPLY_HEADER_SIZE || !transfer(buffer, REPLY_HEADER_SIZE, false))
        return 0;
    __builtin_memcpy(&size, buffer + REPLY_SIZE_OFFSET, sizeof(size));
    size = __builtin_bswap32(size);
    if (size < REPLY_HEADER_SIZE || size > capacity)
        return 0;
    return transfer(buffer + REPLY_HEADER_SIZE, size - REPLY_HEADER_SIZE, false) ? size : 0;
}

size_t tis_exchange(uint8_t *buffer, size_t command_size, size_t capacity)
{
    size_t reply_size = 0;

    mmio_write8(registers + STATUS, STATUS_READY);
    if (CLOCK_WAIT(status_has(STATUS_READY), INTERFACE_TIMEOUT_MS) &&
        transfer(buffer, command_size, true)) {
        mmio_write8(registers + STATUS, STATUS_GO);
        reply_size = receive(buffer, capacity);
    }
    mmio_write8(registers + STATUS, STATUS_READY);
    return reply_size;
}

void tis_close(void)
{
    mmio_write8(registers + ACCESS, ACCESS_ACTIVE);
}

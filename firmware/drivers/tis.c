/* The TPM's FIFO interface, also called TIS (TCG PC Client Platform TPM Profile, 6.5.2). */
#include "firmware/drivers/tpm_interface.h"
#include "firmware/platform/clock.h"

#define ACCESS           0x00
#define ACCESS_REQUEST   0x02
#define ACCESS_ACTIVE    0x20 /* writing it gives the locality up */
#define ACCESS_RESERVED  0x40 /* reads as 1 only where nothing answers */
#define ACCESS_VALID     0x80
#define STATUS           0x18
#define STATUS_AVAILABLE 0x10
#define STATUS_GO        0x20
#define STATUS_READY     0x40
#define STATUS_VALID     0x80
#define FIFO             0x24

static bool is_active(uintptr_t registers)
{
    uint8_t access = mmio_read8(registers + ACCESS);

    return (access & (ACCESS_VALID | ACCESS_RESERVED | ACCESS_ACTIVE)) ==
           (ACCESS_VALID | ACCESS_ACTIVE);
}

static bool status_has(uintptr_t registers, uint8_t bits)
{
    return (mmio_read8(registers + STATUS) & bits) == bits;
}

static unsigned burst_count(uintptr_t registers)
{
    return mmio_read32(registers + STATUS) >> 8 & 0xffff;
}

bool tis_request(uintptr_t registers)
{
    mmio_write8(registers + ACCESS, ACCESS_REQUEST);
    return CLOCK_WAIT(is_active(registers), TPM_LOCALITY_TIMEOUT_MS);
}

void tis_release(uintptr_t registers)
{
    mmio_write8(registers + ACCESS, ACCESS_ACTIVE);
}

static bool transfer(uintptr_t registers, uint8_t *bytes, size_t size, bool sending)
{
    unsigned burst = 0;

    for (size_t i = 0; i < size; i++, burst--) {
        if (!burst && !CLOCK_WAIT((burst = burst_count(registers)), TPM_INTERFACE_TIMEOUT_MS))
            return false;
        if (sending)
            mmio_write8(registers + FIFO, bytes[i]);
        else
            bytes[i] = mmio_read8(registers + FIFO);
    }
    return true;
}

static size_t receive(uintptr_t registers, uint8_t *buffer, size_t capacity)
{
    const size_t head = TPM_REPLY_HEADER_SIZE;

    if (!CLOCK_WAIT(status_has(registers, STATUS_VALID | STATUS_AVAILABLE),
                    TPM_COMMAND_TIMEOUT_MS) ||
        !transfer(registers, buffer, head, false))
        return 0;
    size_t size = tpm_reply_size(buffer, capacity);
    return size && transfer(registers, buffer + head, size - head, false) ? size : 0;
}

size_t tis_exchange(uintptr_t registers, uint8_t *buffer, size_t command_size, size_t capacity)
{
    size_t reply_size = 0;

    mmio_write8(registers + STATUS, STATUS_READY);
    if (CLOCK_WAIT(status_has(registers, STATUS_READY), TPM_INTERFACE_TIMEOUT_MS) &&
        transfer(registers, buffer, command_size, true)) {
        mmio_write8(registers + STATUS, STATUS_GO);
        reply_size = receive(registers, buffer, capacity);
    }
    mmio_write8(registers + STATUS, STATUS_READY);
    return reply_size;
}

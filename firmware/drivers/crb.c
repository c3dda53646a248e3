/* The TPM's command and response buffer interface (TCG PC Client Platform TPM Profile, 6.5.3). */
#include "firmware/drivers/tpm_interface.h"
#include "firmware/platform/clock.h"

#define LOCALITY_CONTROL 0x08
#define CONTROL_REQUEST  0x01
#define CONTROL_RELEASE  0x02
#define LOCALITY_STATUS  0x0c
#define LOCALITY_GRANTED 0x01
#define LOCALITY_SEIZED  0x02 /* also reads as 1 where nothing answers */
#define REQUEST          0x40 /* the TPM clears each bit when it has obeyed */
#define REQUEST_READY    0x01
#define REQUEST_IDLE     0x02
#define STATUS           0x44
#define STATUS_FATAL     0x01
#define START            0x4c
#define START_RUNNING    0x01
#define COMMAND_BUFFER   0x58 /* each is a 32-bit size, then a 64-bit address */
#define REPLY_BUFFER     0x64

bool crb_request(uintptr_t registers)
{
    mmio_write32(registers + LOCALITY_CONTROL, CONTROL_REQUEST);
    return CLOCK_WAIT((mmio_read32(registers + LOCALITY_STATUS) &
                       (LOCALITY_GRANTED | LOCALITY_SEIZED)) == LOCALITY_GRANTED,
                      TPM_LOCALITY_TIMEOUT_MS);
}

void crb_release(uintptr_t registers)
{
    mmio_write32(registers + LOCALITY_CONTROL, CONTROL_RELEASE);
}

/* Sets a bit, and waits for the TPM to clear it. */
static bool order(uintptr_t address, uint32_t bit, uint32_t milliseconds)
{
    mmio_write32(address, bit);
    return CLOCK_WAIT(!(mmio_read32(address) & bit), milliseconds);
}

/*
 * A buffer's address, or 0 if it has fewer bytes than `size`. It must lie in the TPM's own pages:
 * an address in RAM could name the caller's code or secrets.
 */
static uintptr_t find_buffer(uintptr_t description, size_t size)
{
    uintptr_t address = (uint64_t)mmio_read32(description + 8) << 32 | mmio_read32(description + 4);

    if (size > mmio_read32(description) || address < TPM_PAGE(0) ||
        address > TPM_PAGE(TPM_SOFTWARE_LOCALITIES) - size)
        return 0;
    return address;
}

static bool send(uintptr_t registers, const uint8_t *command, size_t size)
{
    uintptr_t to = find_buffer(registers + COMMAND_BUFFER, size);

    for (size_t i = 0; to && i < size; i++)
        mmio_write8(to + i, command[i]);
    return to && order(registers + START, START_RUNNING, TPM_COMMAND_TIMEOUT_MS) &&
           !(mmio_read32(registers + STATUS) & STATUS_FATAL);
}

/* Reads on from `start`, because the profile has a reply read once and in order. */
static bool receive(uintptr_t registers, uint8_t *reply, size_t start, size_t end)
{
    uintptr_t from = find_buffer(registers + REPLY_BUFFER, end);

    for (size_t i = start; from && i < end; i++)
        reply[i] = mmio_read8(from + i);
    return from;
}

size_t crb_exchange(uintptr_t registers, uint8_t *buffer, size_t command_size, size_t capacity)
{
    size_t size = 0;

    if (order(registers + REQUEST, REQUEST_READY, TPM_INTERFACE_TIMEOUT_MS) &&
        send(registers, buffer, command_size) &&
        receive(registers, buffer, 0, TPM_REPLY_HEADER_SIZE))
        size = tpm_reply_size(buffer, capacity);
    if (!receive(registers, buffer, TPM_REPLY_HEADER_SIZE, size))
        size = 0;
    order(registers + REQUEST, REQUEST_IDLE, TPM_INTERFACE_TIMEOUT_MS);
    return size;
}

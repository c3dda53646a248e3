/* What tpm_port.c asks of the two interfaces. `registers` is the page of one locality. */
#pragma once
#include "firmware/cpu/x86.h"

#define TPM_PAGE(locality)      (0xfed40000u + (locality)*PAGE_SIZE)
#define TPM_SOFTWARE_LOCALITIES 4
#define TPM_REPLY_HEADER_SIZE   10

/* The profile's TIMEOUT_A and TIMEOUT_B, and a limit that is ample for any command of ours. */
#define TPM_LOCALITY_TIMEOUT_MS  750
#define TPM_INTERFACE_TIMEOUT_MS 2000
#define TPM_COMMAND_TIMEOUT_MS   90000

/* The size that a reply's header states, or 0 if that is impossible or too large. */
static inline size_t tpm_reply_size(const uint8_t *header, size_t capacity)
{
    uint32_t size;

    __builtin_memcpy(&size, header + sizeof(uint16_t), sizeof(size));
    size = __builtin_bswap32(size);
    return size >= TPM_REPLY_HEADER_SIZE && size <= capacity ? size : 0;
}

bool tis_request(uintptr_t registers);
void tis_release(uintptr_t registers);
size_t tis_exchange(uintptr_t registers, uint8_t *buffer, size_t command_size, size_t capacity);

bool crb_request(uintptr_t registers);
void crb_release(uintptr_t registers);
size_t crb_exchange(uintptr_t registers, uint8_t *buffer, size_t command_size, size_t capacity);

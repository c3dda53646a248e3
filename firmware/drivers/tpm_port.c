#include "firmware/drivers/tpm_port.h"

#include "firmware/drivers/tpm_interface.h"

/* Both interfaces have this register. A FIFO from before the profile reads as all ones. */
#define INTERFACE_ID         0x30
#define INTERFACE_TYPE       0x00f
#define INTERFACE_TYPE_CRB   0x001
#define INTERFACE_LOCALITIES 0x100

static uintptr_t registers;
static bool is_crb;

bool tpm_port_has_localities(void)
{
    return mmio_read32(TPM_PAGE(0) + INTERFACE_ID) & INTERFACE_LOCALITIES;
}

static void release(uintptr_t page)
{
    is_crb ? crb_release(page) : tis_release(page);
}

bool tpm_port_open(unsigned locality)
{
    is_crb = (mmio_read32(TPM_PAGE(0) + INTERFACE_ID) & INTERFACE_TYPE) == INTERFACE_TYPE_CRB;
    for (unsigned other = 0; other < TPM_SOFTWARE_LOCALITIES; other++)
        release(TPM_PAGE(other));
    registers = TPM_PAGE(locality);
    return is_crb ? crb_request(registers) : tis_request(registers);
}

size_t tpm_port_exchange(uint8_t *buffer, size_t command_size, size_t capacity)
{
    if (capacity < TPM_REPLY_HEADER_SIZE)
        return 0;
    return is_crb ? crb_exchange(registers, buffer, command_size, capacity)
                  : tis_exchange(registers, buffer, command_size, capacity);
}

void tpm_port_close(void)
{
    release(registers);
}

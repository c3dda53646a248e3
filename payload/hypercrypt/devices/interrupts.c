#include "payload/hypercrypt/devices/interrupts.h"

#include "firmware/cpu/apic.h"
#include "firmware/platform/iommu.h"
#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/svm/instruction.h"
#include "payload/hypercrypt/svm/x2apic.h"

/* Intel ICH9 datasheet, 13.5. */
#define IOAPIC_INDEX 0xfec00000
#define IOAPIC_DATA  (IOAPIC_INDEX + 0x10)
#define IOAPIC_EOI   (IOAPIC_INDEX + 0x40)
#define FIRST_ENTRY  0x10

/* The I/O APIC is 00:14.0 to the IOMMU on every AMD chipset (Linux, IOAPIC_SB_DEVID). */
#define IOAPIC_REQUESTER (0x14 << 3)

#define ALL_IOAPICS        ((struct span){IOAPIC_INDEX, 0x100000})
#define INTERRUPT_MESSAGES ((struct span){APIC_DEFAULT_BASE, 0x100000})

void interrupts_prepare(void)
{
    memory_forbid(INTERRUPT_MESSAGES);
    memory_forbid(ALL_IOAPICS);
    memory_show(IOAPIC_INDEX, (void *)IOAPIC_INDEX);
    iommu_admit_interrupts(IOAPIC_REQUESTER);
}

uint32_t interrupts_tamed(uint32_t entry)
{
    uint32_t mode = entry & ICR_MODE;
    bool harmless = mode <= ICR_LOWEST || mode == ICR_NMI || mode == ICR_EXTERNAL;

    return harmless ? entry : entry | LVT_MASKED;
}

bool interrupts_write(struct core *self, uint64_t address)
{
    struct move move;

    if ((address != IOAPIC_INDEX && address != IOAPIC_DATA && address != IOAPIC_EOI) ||
        !decode_store(self, &move))
        return false;
    uint8_t index = mmio_read32(IOAPIC_INDEX);
    bool routes = address == IOAPIC_DATA && index >= FIRST_ENTRY && index % 2 == 0;
    mmio_write32(address, routes ? interrupts_tamed(*move.general) : *move.general);
    instruction_complete(&self->vmcb, move.size);
    return true;
}

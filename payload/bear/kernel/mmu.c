/* The short-descriptor format: the ARMv7-A manual, section B3.5. Caches stay off, as in the paper.
 */
#include "payload/bear/kernel/mmu.h"

#include "firmware/arm/cpu.h"
#include "firmware/lib/string.h"
#include "payload/bear/abi.h"
#include "payload/bear/kernel/dram.h"

#define TABLE_ENTRIES 256
#define TABLE_ALIGNED __attribute__((aligned(TABLE_ENTRIES * 4)))

#define TOP_TABLE       0x001
#define SECTION_KERNEL  0x412 /* Read and write, never execute. */
#define SECTION_DEVICE  0x004
#define SECTION_MEMORY  0x1000
#define PAGE_MEMORY     0x042
#define PAGE_NO_EXECUTE 0x001
#define PAGE_KERNEL_RO  0x210
#define PAGE_KERNEL_RW  0x010
#define PAGE_USER_RO    0x020
#define PAGE_USER_RW    0x030

/* With only the lowest 256 MiB translated, the top table takes 1 KiB rather than 16. */
#define TTBCR_256_MIB  4
#define TTBCR_NO_TTBR1 (1 << 5)
#define DACR_CLIENT    1
#define SCTLR_MMU      1

/* Section B3.13.3. */
#define STATUS_MASK      0x40f
#define STATUS_ABSENT    0x007
#define STATUS_FORBIDDEN 0x00f
#define STATUS_WRITE     0x800

#define USER_PAGES (USER_SIZE / PAGE_SIZE)
#define GROUP      (USER_PAGES / 32)

static TABLE_ALIGNED uint32_t top[TABLE_ENTRIES], chip[TABLE_ENTRIES], user[USER_PAGES];
static uint32_t groups_in_use; /* A bit for each GROUP entries of `user`. */

static void map_section(uint32_t address, uint32_t physical, uint32_t kind)
{
    top[address / SECTION_SIZE] = (physical & -SECTION_SIZE) | SECTION_KERNEL | kind;
}

void mmu_init(void)
{
    for (uint32_t at = CHIP_RAM; at < CHIP_RAM + CHIP_RAM_SIZE; at += PAGE_SIZE) {
        bool code = at < (uint32_t)chip_text_end;
        chip[at % SECTION_SIZE / PAGE_SIZE] =
            at | PAGE_MEMORY | (code ? PAGE_KERNEL_RO : PAGE_KERNEL_RW | PAGE_NO_EXECUTE);
    }
    top[CHIP_RAM / SECTION_SIZE] = (uint32_t)chip | TOP_TABLE;
    for (unsigned i = 0; i < USER_SIZE / SECTION_SIZE; i++)
        top[USER_BASE / SECTION_SIZE + i] = (uint32_t)&user[i * TABLE_ENTRIES] | TOP_TABLE;
    map_section(GIC_BASE, GIC_BASE, SECTION_DEVICE);
    map_section(UART_BASE, UART_BASE, SECTION_DEVICE);
    for (uint32_t offset = 0; offset < sizeof(struct dram); offset += SECTION_SIZE)
        map_section((uint32_t)DRAM + offset, DRAM_BASE + offset, SECTION_MEMORY);

    write_register(TTBCR, TTBCR_256_MIB | TTBCR_NO_TTBR1);
    write_register(TTBR0, top);
    write_register(DACR, DACR_CLIENT);
    write_register(TLBIALL, 0);
    barrier();
    write_register(SCTLR, read_register(SCTLR) | SCTLR_MMU);
    barrier();
}

void mmu_map(uint32_t address, const void *page, enum access access)
{
    static const uint8_t rights[] = {
        [ACCESS_READ] = PAGE_USER_RO | PAGE_NO_EXECUTE,
        [ACCESS_WRITE] = PAGE_USER_RW | PAGE_NO_EXECUTE,
        [ACCESS_EXECUTE] = PAGE_USER_RO,
    };
    unsigned index = (address - USER_BASE) / PAGE_SIZE;
    bool replaces = user[index];
    user[index] = physical_address(page) | PAGE_MEMORY | rights[access];
    groups_in_use |= 1u << index / GROUP;
    barrier();
    if (replaces) {
        write_register(TLBIMVA, address & -PAGE_SIZE);
        barrier();
    }
}

void mmu_unmap_all(void)
{
    if (!groups_in_use)
        return;
    for (; groups_in_use; groups_in_use &= groups_in_use - 1)
        memset(&user[__builtin_ctz(groups_in_use) * GROUP], 0, GROUP * sizeof(*user));
    barrier();
    write_register(TLBIALL, 0);
    barrier();
}

bool mmu_is_page_fault(uint32_t status)
{
    return (status & STATUS_MASK) == STATUS_ABSENT || (status & STATUS_MASK) == STATUS_FORBIDDEN;
}

bool mmu_was_write(uint32_t status)
{
    return status & STATUS_WRITE;
}

/* ACPI tables. The input is a flag byte and then memory, of which each 256 bytes may be a table.
 *
 * That memory ends where the BIOS area does, so the root pointer can lie in it. Unless the flag
 * says otherwise, every table's checksum is put right first.
 */
#include "firmware/platform/acpi.h"

#include "firmware/platform/physical.h"
#include "fuzz.h"

enum {
    SLOT = 256,
    SIZE = 4 * SLOT,
    BASE = 0x100000 - SIZE
};
enum {
    RSDP_CHECKSUM = 8,
    RSDP_SIZE = 20,
    RSDP_CHECKSUM2 = 32,
    RSDP_SIZE2 = 36
};
enum {
    TABLE_LENGTH = 4,
    TABLE_CHECKSUM = 9
};

static uint8_t memory[SIZE];

void *physical(uint64_t address, uint64_t size)
{
    return address >= BASE && address - BASE <= SIZE && size <= SIZE - (address - BASE)
               ? memory + (address - BASE)
               : NULL;
}

static void balance(uint8_t *bytes, size_t size, size_t checksum)
{
    uint8_t sum = 0;

    for (size_t i = 0; i < size; i++)
        sum += bytes[i];
    bytes[checksum] -= sum;
}

static void visit(void *context, uint64_t address, const void *bytes, size_t size)
{
    (void)context;
    REQUIRE(size && bytes && bytes == physical(address, size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    bool balanced = !(TAKE(&input, uint8_t) & 1);
    struct acpi_sleep sleep;

    take(&input, memory, SIZE);
    for (size_t at = SIZE - SLOT; balanced && at; at -= SLOT) {
        uint32_t length;
        memcpy(&length, memory + at + TABLE_LENGTH, sizeof length);
        if (length <= SIZE - at)
            balance(memory + at, length, TABLE_CHECKSUM);
    }
    if (balanced) {
        balance(memory, RSDP_SIZE, RSDP_CHECKSUM);
        balance(memory, RSDP_SIZE2, RSDP_CHECKSUM2);
    }

    /* A header that is not yet authenticated may name any address. */
    uint64_t pointer = acpi_search_bios() ?: TAKE(&input, uint64_t);
    if (acpi_visit_tables(pointer, visit, NULL))
        REACHED("every table");
    if (!acpi_find_sleep(pointer, &sleep)) {
        REACHED("a refusal");
        return 0;
    }
    REACHED("the FACS");
    REQUIRE((uint8_t *)sleep.facs >= memory && (uint8_t *)(sleep.facs + 1) <= memory + SIZE);
    REQUIRE(!memcmp(sleep.facs->signature, "FACS", 4) && sleep.pm1a_control);
    return 0;
}

/* Section numbers are those of ACPI 6.5. */
#include "firmware/platform/acpi.h"

#include "firmware/lib/string.h"
#include "firmware/platform/physical.h"

/* 5.2.5 */
#define BIOS_AREA      0xe0000
#define BIOS_AREA_SIZE 0x20000
#define RSDP_ALIGNMENT 16
#define RSDP_V1_SIZE   20
#define RSDP_V2_SIZE   36
#define RSDP_REVISION  15
#define RSDP_RSDT      16
#define RSDP_XSDT      24

/* 5.2.6 */
#define TABLE_LENGTH      4
#define TABLE_HEADER_SIZE 36
#define TABLE_MOST_BYTES  0x10000

/* 5.2.9 */
#define FADT_FACS          36
#define FADT_PM1A_CONTROL  64
#define FADT_PM1B_CONTROL  68
#define FADT_EXTENDED_FACS 132

struct table {
    const uint8_t *bytes;
    size_t size;
};

/* A field that the table is too short for reads as 0, as it does in older revisions. */
static uint64_t field(struct table table, size_t offset, size_t size)
{
    uint64_t value = 0;

    if (offset + size <= table.size)
        memcpy(&value, table.bytes + offset, size);
    return value;
}

/* Empty unless the signature and the checksum are right. */
static struct table checked(uint64_t address, size_t size, const char *signature)
{
    const uint8_t *bytes = physical(address, size);
    uint8_t sum = 0;

    if (!bytes || memcmp(bytes, signature, strlen(signature)))
        return (struct table){0};
    for (size_t i = 0; i < size; i++)
        sum += bytes[i];
    return sum ? (struct table){0} : (struct table){bytes, size};
}

static struct table table_at(uint64_t address, const char *signature)
{
    struct table header = {physical(address, TABLE_HEADER_SIZE), TABLE_HEADER_SIZE};
    size_t size = header.bytes ? field(header, TABLE_LENGTH, 4) : 0;

    if (size < TABLE_HEADER_SIZE || size > TABLE_MOST_BYTES)
        return (struct table){0};
    return checked(address, size, signature);
}

static struct table listed_in(struct table root, size_t pointer_size, const char *signature)
{
    struct table found = {0};

    for (size_t at = TABLE_HEADER_SIZE; !found.size && at < root.size; at += pointer_size)
        found = table_at(field(root, at, pointer_size), signature);
    return found;
}

static struct table find_table(const char *signature)
{
    for (uint64_t at = BIOS_AREA; at < BIOS_AREA + BIOS_AREA_SIZE; at += RSDP_ALIGNMENT) {
        struct table rsdp = checked(at, RSDP_V1_SIZE, "RSD PTR ");
        if (!rsdp.size)
            continue;
        bool extended = field(rsdp, RSDP_REVISION, 1) >= 2;
        uint64_t xsdt = extended ? field(checked(at, RSDP_V2_SIZE, "RSD PTR "), RSDP_XSDT, 8) : 0;
        if (xsdt)
            return listed_in(table_at(xsdt, "XSDT"), 8, signature);
        return listed_in(table_at(field(rsdp, RSDP_RSDT, 4), "RSDT"), 4, signature);
    }
    return (struct table){0};
}

bool acpi_find_sleep(struct acpi_sleep *sleep)
{
    struct table fadt = find_table("FACP");
    uint64_t facs = field(fadt, FADT_EXTENDED_FACS, 8) ?: field(fadt, FADT_FACS, 4);
    uint64_t pm1a = field(fadt, FADT_PM1A_CONTROL, 4), pm1b = field(fadt, FADT_PM1B_CONTROL, 4);

    *sleep = (struct acpi_sleep){physical(facs, sizeof(struct acpi_facs)), pm1a, pm1b};
    return sleep->facs && !memcmp(sleep->facs->signature, "FACS", 4) && pm1a &&
           pm1a <= UINT16_MAX && pm1b <= UINT16_MAX;
}

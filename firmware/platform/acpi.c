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
#define TABLE_MOST_BYTES  0x400000

/* 5.2.9 */
#define FADT_FACS          36
#define FADT_DSDT          40
#define FADT_PM1A_CONTROL  64
#define FADT_PM1B_CONTROL  68
#define FADT_EXTENDED_FACS 132
#define FADT_EXTENDED_DSDT 140

/* Empty if its size is 0. */
struct table {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

struct root {
    struct table pointer, list;
    size_t entry_size;
};

/* A field that the table is too short for reads as 0, as it does in older revisions. */
static uint64_t field(struct table table, size_t offset, size_t size)
{
    uint64_t value = 0;

    if (offset + size <= table.size)
        memcpy(&value, table.bytes + offset, size);
    return value;
}

static struct table bytes_at(uint64_t address, size_t size)
{
    const uint8_t *bytes = physical(address, size);

    return bytes ? (struct table){address, bytes, size} : (struct table){0};
}

static struct table table_at(uint64_t address)
{
    size_t size = field(bytes_at(address, TABLE_HEADER_SIZE), TABLE_LENGTH, 4);

    if (size < TABLE_HEADER_SIZE || size > TABLE_MOST_BYTES)
        return (struct table){0};
    return bytes_at(address, size);
}

static bool is_a(struct table table, const char *signature)
{
    return table.size && !memcmp(table.bytes, signature, strlen(signature));
}

/* Empty unless the signature and the checksum are right. */
static struct table checked(struct table table, const char *signature)
{
    uint8_t sum = 0;

    if (!is_a(table, signature))
        return (struct table){0};
    for (size_t i = 0; i < table.size; i++)
        sum += table.bytes[i];
    return sum ? (struct table){0} : table;
}

static struct table pointer_at(uint64_t address, size_t size)
{
    return checked(bytes_at(address, size), "RSD PTR ");
}

uint64_t acpi_search_bios(void)
{
    for (uint64_t at = BIOS_AREA; at < BIOS_AREA + BIOS_AREA_SIZE; at += RSDP_ALIGNMENT)
        if (pointer_at(at, RSDP_V1_SIZE).size)
            return at;
    return 0;
}

static struct root root_at(uint64_t pointer)
{
    struct table first = pointer_at(pointer, RSDP_V1_SIZE);
    struct table second = pointer_at(pointer, RSDP_V2_SIZE);
    uint64_t xsdt = field(first, RSDP_REVISION, 1) >= 2 ? field(second, RSDP_XSDT, 8) : 0;

    if (!first.size)
        return (struct root){0};
    if (xsdt)
        return (struct root){second, checked(table_at(xsdt), "XSDT"), 8};
    return (struct root){first, checked(table_at(field(first, RSDP_RSDT, 4)), "RSDT"), 4};
}

static struct table find_table(struct root root, const char *signature)
{
    struct table found = {0};

    for (size_t at = TABLE_HEADER_SIZE; !found.size && at < root.list.size; at += root.entry_size)
        found = checked(table_at(field(root.list, at, root.entry_size)), signature);
    return found;
}

bool acpi_find_sleep(uint64_t pointer, struct acpi_sleep *sleep)
{
    struct table fadt = find_table(root_at(pointer), "FACP");
    uint64_t facs = field(fadt, FADT_EXTENDED_FACS, 8) ?: field(fadt, FADT_FACS, 4);
    uint64_t pm1a = field(fadt, FADT_PM1A_CONTROL, 4), pm1b = field(fadt, FADT_PM1B_CONTROL, 4);

    *sleep = (struct acpi_sleep){physical(facs, sizeof(struct acpi_facs)), pm1a, pm1b};
    return sleep->facs && !memcmp(sleep->facs->signature, "FACS", 4) && pm1a &&
           pm1a <= UINT16_MAX && pm1b <= UINT16_MAX;
}

static bool visited(struct table table, acpi_visitor *visit, void *context)
{
    if (table.size)
        visit(context, table.address, table.bytes, table.size);
    return table.size;
}

/* Linux runs a table whose checksum is wrong, so that is no reason to leave one out. */
bool acpi_visit_tables(uint64_t pointer, acpi_visitor *visit, void *context)
{
    struct root root = root_at(pointer);

    if (!visited(root.pointer, visit, context) || !visited(root.list, visit, context))
        return false;
    for (size_t at = TABLE_HEADER_SIZE; at < root.list.size; at += root.entry_size) {
        uint64_t address = field(root.list, at, root.entry_size);
        struct table table = table_at(address);
        if (!address || is_a(table, "FACS"))
            continue;
        if (!visited(table, visit, context))
            return false;
        if (!is_a(table, "FACP"))
            continue;
        uint64_t dsdt = field(table, FADT_EXTENDED_DSDT, 8) ?: field(table, FADT_DSDT, 4);
        if (!visited(table_at(dsdt), visit, context))
            return false;
    }
    return true;
}

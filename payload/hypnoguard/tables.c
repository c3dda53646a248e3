#include "payload/hypnoguard/tables.h"

#include <bearssl.h>

#include "firmware/lib/string.h"
#include "firmware/platform/acpi.h"

static void add_table(void *hash, uint64_t address, const void *bytes, size_t size)
{
    br_sha256_update(hash, &address, sizeof(address));
    br_sha256_update(hash, bytes, size);
}

bool hg_digest_acpi(uint64_t pointer, uint8_t digest[HG_DIGEST_SIZE])
{
    br_sha256_context hash;

    memset(digest, 0, HG_DIGEST_SIZE);
    br_sha256_init(&hash);
    if (!acpi_visit_tables(pointer, add_table, &hash))
        return false;
    br_sha256_out(&hash, digest);
    return true;
}

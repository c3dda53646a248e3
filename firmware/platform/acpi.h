/* ACPI's tables, and what they say about entering and leaving S3. */
#pragma once
#include "firmware/lib/types.h"

/* ACPI 6.5, 5.2.10. */
struct __attribute__((packed)) acpi_facs {
    char signature[4];
    uint32_t length, hardware_signature, waking_vector, global_lock, flags;
    uint64_t extended_waking_vector;
};

struct acpi_sleep {
    struct acpi_facs *facs;
    uint16_t pm1a_control, pm1b_control; /* I/O ports; the second may be 0 */
};

/* The address of a BIOS's root pointer, or 0. UEFI tells the operating system where its own is. */
uint64_t acpi_search_bios(void);

/* Follows the root pointer, through physical(). False if a table is missing or damaged. */
bool acpi_find_sleep(uint64_t pointer, struct acpi_sleep *sleep);

typedef void acpi_visitor(void *context, uint64_t address, const void *bytes, size_t size);

/*
 * Visits the root pointer, the root table, each table that it lists, and the DSDT. It leaves out
 * the FACS, which changes. False if a table is out of reach or has an impossible length.
 */
bool acpi_visit_tables(uint64_t pointer, acpi_visitor *visit, void *context);

/*
 * Translation tables, which stay on the chip. There is one set for user mode: it caches the running
 * process's pages, and is emptied whenever a page or the process changes places.
 */
#pragma once
#include "firmware/lib/types.h"

enum access {
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_EXECUTE,
};

void mmu_init(void);
/* Lets user mode read `page`, given by the kernel's pointer, and make this kind of access. */
void mmu_map(uint32_t address, const void *page, enum access access);
void mmu_unmap_all(void);

/* Whether an abort's status says that a page was absent, or did not allow the access. */
bool mmu_is_page_fault(uint32_t status);
bool mmu_was_write(uint32_t status);

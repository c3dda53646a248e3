/* Who owns which physical address, and the nested page tables that say so to the CPU. */
#pragma once
#include "firmware/cpu/x86.h"
#include "payload/hypercrypt/status.h"

/* APM 5.4 and 15.25. Every nested access counts as a user's. */
#define PTE_USER     0x004
#define PTE_ACCESSED 0x020
#define PTE_DIRTY    0x040
#define PTE_ADDRESS  0x000ffffffffff000ull
#define PTE_ENTRIES  512
#define PTE_OPEN     (PTE_PRESENT | PTE_WRITABLE | PTE_USER)

/* Bits that the CPU leaves to us. */
#define PTE_RAM    0x200 /* a page of the guest's RAM */
#define PTE_SEALED 0x400 /* whose ciphertext is at its own address; until then it is all zeros */
#define PTE_PRIVATE                                                                                \
    0x800 /* which may hold a secret: all but zeros and the kernel as it was loaded */

#define PAGES(bytes) (((bytes) + PAGE_SIZE - 1) / PAGE_SIZE)

/* Takes zeroed pages for the hypervisor, from the top of the RAM below 4 GiB. */
void *memory_take(uint64_t size);

/* Keeps the guest from a range of device memory. */
void memory_forbid(struct span range);

/* The same for one page, which the guest may still read: it gets the page `shown`. */
void memory_show(uint64_t page, const void *shown);

/* One more than the highest page number in RAM. */
uint64_t memory_pages(void);

/* Gives the guest the RAM that is left, mapped or not. Nothing can be taken after this. */
void memory_divide(bool mapped);

uintptr_t memory_nested_root(void);

/* The nested entry of a page of the guest's RAM, or NULL for any other address. */
uint64_t *memory_entry(uint64_t address);

/* Maps a page that is not RAM to itself. False if it is the hypervisor's, or forbidden. */
bool memory_pass_through(uint64_t address);

/* As memcpy, eight bytes at a time: an emulator pays for each store. */
void memory_copy(void *to, const void *from, size_t size);

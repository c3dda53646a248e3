/*
 * Between the kernel module and the payload. The module calls these with interrupts off, on the
 * only running core, under page tables that add a one-to-one map to the kernel's own.
 */
#pragma once
#include "firmware/platform/e820.h"

#define HG_MOST_MAP_RANGES   128
#define HG_MOST_VIDEO_RANGES 4

/* The chunk table lies in blocks that the module allocates, and which stay unencrypted. */
#define HG_CHUNK_SIZE       0x100000
#define HG_BLOCK_BYTES      0x20000
#define HG_CHUNKS_PER_BLOCK 4096
#define HG_MOST_BLOCKS      256

struct hg_request {
    uint32_t cipher;
    const uint8_t *sealing_key;
    /* One bit for each page from address 0, set where it is to be sealed. NULL selects all RAM. */
    const uint64_t *selected;
    uint64_t selected_bits;
    /* Both are 0 on a BIOS. UEFI has no video BIOS, so the payload draws its own 8x16 glyphs. */
    uint64_t acpi_pointer;
    const uint8_t *font;
    size_t map_count, video_count, block_count;
    struct e820_range map[HG_MOST_MAP_RANGES];
    struct e820_range video[HG_MOST_VIDEO_RANGES]; /* to be wiped */
    uint64_t blocks[HG_MOST_BLOCKS];
};

/* Does all that can fail, and changes none of Linux's data. Returns NULL, or why sleep must be
 * refused. */
const char *hg_prepare(const struct hg_request *request);

/* Forgets a prepared sleep. */
void hg_abandon(void);

/* Seals RAM, and writes the values to ACPI's control registers. Linux wakes by its own vector. */
void __attribute__((__noreturn__)) hg_sleep(uint32_t pm1a_value, uint32_t pm1b_value);

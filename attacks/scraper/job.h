/* What the boot ROM hands to the scraper. attacks/scraper/rom.py fills in all but `registers`. */
#pragma once

/* The function that carries the ROM: see CARRIER in attacks/warm_reboot.py. */
#define CARRIER_VENDOR   0x1af4
#define CARRIER_DEVICE   0x1044
#define CARRIER_FUNCTION 1

#define JOB_RANGES 4
#define JOB_SIZE   (32 + 32 + 16 * JOB_RANGES)

#ifndef __ASSEMBLER__
#include <stdint.h>

/* RAM goes to the disk at the offset that equals its address. */
struct job {
    uint32_t registers[8]; /* EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, as the firmware left them */
    uint64_t registers_offset, video_offset, video_size, range_count;
    struct {
        uint64_t start, end;
    } ranges[JOB_RANGES];
    uint8_t displaced[]; /* first the scraper, then the RAM that it changed places with */
};

_Static_assert(sizeof(struct job) == JOB_SIZE, "rom.S reserves the job's place");
#endif

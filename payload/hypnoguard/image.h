/* The parts of the running image, as hypnoguard.lds.S lays them out. */
#pragma once
#include "payload/hypnoguard/header.h"
#include "payload/hypnoguard/layout.h"

#define HG_STACK_SIZE 0x8000

extern const struct hg_image_header hg_image;
extern const struct hg_enrolment hg_enrolled;
extern const uint8_t hg_body[], hg_body_end[];
extern struct hg_header hg_header;
extern uint8_t hg_scratch[], hg_scratch_end[];

/* True if the body is the one that this loader was built with. */
bool hg_body_is_genuine(void);

/* Zeroes every variable and stack outside the measured block, and writes that through to RAM. */
void hg_wipe_scratch(void);

/* The body's part of a wake. Returns Linux's waking vector, or 0 if Linux must not resume. */
uint32_t hg_wake(void);

/*
 * Which pages to read ahead. A page qualifies only if nothing in it can be a secret, or if the
 * guest needed it so lately that a policy could as well have kept it in the window.
 */
#pragma once
#include "firmware/lib/types.h"

/* A reference is a page number with these flags. */
#define REFERENCE_FETCH 0x80000000u /* the CPU was fetching an instruction */
#define REFERENCE_PUBLIC                                                                           \
    0x40000000u /* the page is zeros or the kernel's file, and was never written */
#define REFERENCE_GUESS 0x20000000u /* it is read ahead */
#define REFERENCE_PAGE  0x1fffffffu

enum page_state {
    PAGE_UNAVAILABLE, /* in the window already, or not RAM */
    PAGE_PUBLIC,
    PAGE_PRIVATE
};

typedef enum page_state ahead_probe(uint32_t page);

struct ahead;

/* The bytes that it needs, for page numbers below `pages`. They must start as zeros. */
size_t ahead_size(uint32_t frames, uint64_t pages);
void ahead_start(struct ahead *ahead, uint32_t frames, uint32_t pages, ahead_probe *state);

/* The guest has faulted on a page, or has used one that was read ahead. */
void ahead_note(struct ahead *ahead, uint32_t reference);

/* Writes references to up to `most` pages that should follow the last noted, and counts them. */
uint32_t ahead_guess(const struct ahead *ahead, uint32_t *guesses, uint32_t most);

/* From now on, a private page qualifies only once the guest has needed it again. */
void ahead_forget(struct ahead *ahead);

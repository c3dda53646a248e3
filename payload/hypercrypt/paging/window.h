/*
 * The window: a fixed set of frames, the only place where the guest's RAM is ever in the clear.
 * A page's own address holds its ciphertext, so a page that was only read leaves at no cost.
 *
 * Once the guest runs, the caller holds the cores' lock.
 */
#pragma once
#include "firmware/lib/types.h"

/* Takes the window's memory, or refuses a window that is too small. */
void window_prepare(void);

/* Before the guest runs: gives it whole pages. `from` may be those pages themselves.
 * `public` says that the `size` bytes hold no secret. */
void window_preload(uint64_t address, const void *from, size_t size, bool public);

/* Then zeroes the rest of its RAM, of all that the firmware or an earlier system left there. */
void window_clear_rest(void);

/* Brings a page in. False if the address is not in the guest's RAM. */
bool window_fault(uint64_t address, bool fetch);

/* Each goes through the window, and returns false on reaching an address that is not RAM. */
bool window_read(uint64_t address, void *to, size_t size);
bool window_write(uint64_t address, const void *from, size_t size);

/* Puts out every page that has gone unused for `patience`, as far as the calls so far can tell. */
void window_drain(uint64_t now, uint64_t patience);

/* For a machine that is about to stop: wipes window and bounce buffers. Never unlock after it. */
void window_abandon(void);

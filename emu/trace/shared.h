/* The memory that the plugin shares with tracer.py, which mirrors these layouts. */
#pragma once
#include <stdint.h>

#include "../qemu/follow/intern.h"

#define SITE_BITS  22
#define CALL_BITS  24
#define MAX_EVENTS (1 << 18)
#define CODE_LINE  64
#define TALLY_BITS 17
#define KERNEL     0xffff800000000000 /* and above */

#define CACHE_LINE 64

/* After `last_writers` comes one of these for each cache line of RAM. */
struct line {
    uint64_t held;   /* a bit for each byte that may be other than zero in DRAM */
    uint32_t events; /* how many came before its last write-back */
    uint32_t dirty;  /* it was stored to since then */
};

/* An instruction. The code around it tells which program it belongs to. */
struct site {
    uint64_t address;
    uint8_t code[CODE_LINE]; /* the aligned line that it starts in */
};

/* An instruction and the calls that led to it: an index into `sites` in the high half, and one into
 * `calls` in the low half. An entry of `calls` is again a writer, and index 0 ends the chain.
 */
typedef uint64_t writer;

/* A store that made or lengthened a copy or, with `size` 0, that destroyed it. */
struct event {
    uint64_t nanoseconds /* of CLOCK_MONOTONIC */, address;
    writer by;
    uint32_t copy, pattern, offset, size;
};

/* What one writer did with encrypted memory. `copied` is in bytes. */
struct tally {
    uint64_t loads, stores, copied;
};

struct shared {
    uint64_t stopped;     /* set by the harness */
    uint64_t event_count; /* may exceed MAX_EVENTS; the rest are lost */
    struct event events[MAX_EVENTS];
    writer tally_keys[1 << TALLY_BITS];
    struct tally tallies[1 << TALLY_BITS]; /* the first is for all that has no key */
    uint64_t site_keys[1 << SITE_BITS];
    struct site sites[1 << SITE_BITS];
    writer calls[1 << CALL_BITS];
    writer last_writers[]; /* of each 8 bytes of RAM */
};

/* The patterns file is a series of these. */
struct __attribute__((packed)) pattern {
    uint32_t size;
    uint32_t shortest; /* fewer bytes than this could match by chance */
    uint8_t bytes[];
};

/* What the Multiboot loader hands over: Linux and its initramfs as modules, and a command line. */
#pragma once
#include "firmware/platform/e820.h"
#include "payload/hypercrypt/status.h"

#define BOOT_MOST_RANGES  128 /* as many as Linux takes */
#define BOOT_COMMAND_LINE 2048

/* Each is NAME=NUMBER on the command line. Linux gets all that follows " -- ". */
struct options {
    uint32_t window;   /* in pages; 0, with encrypt=0, maps all of RAM */
    uint32_t encrypt;  /* 0 is the baseline for measurements */
    uint32_t policy;   /* an enum policy_kind */
    uint32_t drain;    /* unused pages leave after this many idle milliseconds; 0 is never */
    uint32_t password; /* 1 asks for one, in place of the TPM's random numbers */
    uint32_t trace;    /* how many faults to record */
};

extern struct boot {
    struct options options;
    struct span kernel, initramfs;
    char linux_arguments[BOOT_COMMAND_LINE];
    struct e820_range map[BOOT_MOST_RANGES];
    size_t ranges;
} boot;

/* Fills `boot`. Nothing in it points into the loader's own structures. */
void boot_read(uintptr_t multiboot_information);

void boot_add_range(struct e820_range range);

/*
 * Where Hypnoguard lies in physical memory. The linker script, the kernel module and the guest
 * tool all take it from here.
 *
 *   measured block (64 KiB)   image header, enrolment, loader; then the loader's tables and stack
 *   body                      all other code, checked against a hash in the loader
 *   header                    what one sleep leaves for the next wake; hostile until authenticated
 *   scratch                   variables, stacks and USB buffers; zero whenever no payload runs
 *   the last page             the IOMMU's commands
 */
#pragma once

/* Below the kernel, wherever KASLR puts it, and below the 8 MiB from which OVMF runs. */
#define HG_BASE        0x300000
#define HG_REGION_SIZE 0xf0000
#define HG_BLOCK_SIZE  0x10000

/* Real-mode code must lie below 1 MiB: one page for the wake stub, one for the trampoline. */
#define HG_LOW_BASE 0x8a000
#define HG_LOW_SIZE 0x2000

/* For a machine on which Linux has already used this memory when the module loads. */
#define HG_KERNEL_ARGUMENTS "memmap=960K$0x300000 memmap=8K$0x8a000"

/* The guest tool writes struct hg_enrolment here, in the image file's zeros, before measuring. */
#define HG_ENROLMENT_OFFSET 0x40
#define HG_ENROLMENT_SIZE   0x1000

#define HG_IMAGE_MAGIC 0x31474e48 /* "HNG1" */

/* Raise it with any change to request.h or to the addresses here: an upgrade keeps old payloads. */
#define HG_INTERFACE 1

#ifndef __ASSEMBLER__
#include "firmware/lib/types.h"

/* The start of the image. SKINIT reads the first two fields (APM 15.27.1). */
struct hg_image_header {
    uint16_t launch_offset;
    uint16_t measured_size; /* the launch hashes this many bytes from the image's start */
    uint32_t magic;
    uint32_t size;
    /* The physical addresses of the entry points in request.h. */
    uint32_t prepare;
    uint32_t abandon;
    uint32_t sleep;
    uint32_t interface;
};
#endif

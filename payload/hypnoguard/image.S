/* The start of the image, and the way in from Linux's last moment before S3. */
#include "payload/hypnoguard/layout.h"

    .section .image_header, "a"
    .globl hg_image, hg_enrolled
hg_image:                               /* struct hg_image_header */
    .word hg_launch_offset
    .word hg_measured_size
    .long HG_IMAGE_MAGIC
    .long hg_image_size
    .long hg_prepare, hg_abandon, hg_sleep
    .long HG_INTERFACE
    .org HG_ENROLMENT_OFFSET
hg_enrolled:
    .skip HG_ENROLMENT_SIZE

    .section .body_digest, "a"          /* the makefile fills it in after linking */
    .globl hg_body_digest
hg_body_digest:
    .skip 32

/* Linux's stack and tables are about to be encrypted, so leave them first. */
    .text
    .globl hg_sleep
hg_sleep:
    mov %edi, %ebx
    mov %esi, %ebp
    mov $(HG_BASE + HG_BLOCK_SIZE), %esp
    call long_mode_adopt
    call traps_start
    mov %ebx, %edi
    mov %ebp, %esi
    call hg_seal_and_sleep

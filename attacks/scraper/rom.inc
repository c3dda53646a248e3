/* What the boot ROMs share. Each starts at `rom`, and ends at `job`, where rom.py appends that. */
#include "attacks/scraper/job.h"
#include "firmware/boot/multiboot.h"
#include "firmware/cpu/x86.h"

#define AT(label) (label - rom)

#define CODE_SELECTOR 8
#define DATA_SELECTOR 16

/* Multiboot 0.6.96, 3.1.1: fields of the header, with which the scraper begins. */
#define HEADER_BSS_END 24
#define HEADER_ENTRY   28

/*
 * Defines `gdt`, and `flat`, which is entered without paging and with the address of `rom` in EBX.
 * The scraper, which follows the job, changes places with the RAM where it must run. So no byte of
 * that RAM is lost.
 */
.macro DISPLACE_AND_RUN
    .code32
flat:
    mov $DATA_SELECTOR, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    add $AT(job), %ebx

    lea JOB_SIZE(%ebx), %esi
    mov $MULTIBOOT_BASE, %edi
    mov HEADER_BSS_END(%esi), %ecx
1:  mov (%esi), %eax
    xchg %eax, (%edi)
    mov %eax, (%esi)
    add $4, %esi
    add $4, %edi
    cmp %ecx, %edi
    jb 1b
    jmp *MULTIBOOT_BASE + HEADER_ENTRY

    .balign 8
gdt:
    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff
.endm

#include "firmware/boot/multiboot.h"

ENTRY(multiboot_entry)

SECTIONS
{
    . = MULTIBOOT_BASE;
    multiboot_start = .;
    .text : { KEEP(*(.multiboot)) *(.text .text.*) }
    .data : { *(.rodata .rodata.* .data .data.* .got .got.*) }
    multiboot_data_end = .;
    .bss : { *(.bss .bss.* COMMON) . = ALIGN(4096); }
    multiboot_end = .;
    /DISCARD/ : { *(.comment .note.* .eh_frame) }
}

/* See layout.h. */
#include "payload/hypnoguard/layout.h"

#define LOADER_STACK_SIZE 0x1000
#define HEADER_SIZE       0x1000
#define COMMANDS_SIZE     0x1000

/* All that runs before the body has been checked. */
#define LOADER(sections) \
    *boot/skinit.o(sections) *boot/long_mode.o(sections) *cpu/traps.o(sections) \
    *cpu/apic.o(sections) *platform/clock.o(sections) *drivers/console.o(sections) \
    *drivers/framebuffer.o(sections) \
    *drivers/serial.o(sections) *platform/pci.o(sections) *platform/iommu.o(sections) \
    *drivers/tpm_port.o(sections) *drivers/tis.o(sections) *drivers/crb.o(sections) \
    *platform/guard.o(sections) *lib/string.o(sections) *hypnoguard/loader.o(sections) \
    *libbearssl.a:sha2small.o(sections) *libbearssl.a:dec32be.o(sections) \
    *libbearssl.a:enc32be.o(sections)
#define CONSTANT .text .text.* .rodata .rodata.* .data.rel.ro .data.rel.ro.*
#define VARIABLE SORT_BY_ALIGNMENT(.bss*)

ENTRY(skinit_entry)
EXTERN(hg_wake real_mode_jump)

SECTIONS {
    /* The IOMMU must read its commands while the guard is still up. */
    .iommu_commands HG_BASE + HG_REGION_SIZE - COMMANDS_SIZE (NOLOAD) : {
        *platform/iommu.o(.bss.commands)
    }

    . = HG_BASE;
    launch_block = .;
    .image_header : { KEEP(*(.image_header)) }
    .body_digest : { KEEP(*(.body_digest)) }
    .loader : { LOADER(CONSTANT) *tpm/crypt.o(.text.tpm_hash) }
    hg_measured_size = ABSOLUTE(. - launch_block);
    hg_launch_offset = ABSOLUTE(skinit_entry - launch_block);

    /* Guarded by SKINIT, but not measured. The loader's stack runs down from the block's end. */
    .loader_variables (NOLOAD) : {
        *boot/long_mode.o(VARIABLE) *platform/iommu.o(VARIABLE) LOADER(VARIABLE)
    }
    launch_variables = ADDR(.loader_variables);
    launch_variables_size = SIZEOF(.loader_variables);
    ASSERT(. + LOADER_STACK_SIZE <= HG_BASE + HG_BLOCK_SIZE, "the loader outgrew SKINIT's 64 KiB")

    . = HG_BASE + HG_BLOCK_SIZE;
    hg_body = ABSOLUTE(.);
    .body : { *(CONSTANT) *(.got .got.plt) }
    hg_body_end = ABSOLUTE(.);
    hg_image_size = ABSOLUTE(. - launch_block);
    hg_enter_body = ABSOLUTE(hg_wake);
    hg_enter_linux = ABSOLUTE(real_mode_jump);

    .data : { *(.data .data.*) }
    ASSERT(SIZEOF(.data) == 0, "initialised variables would change the body's hash")

    .header (NOLOAD) : ALIGN(HEADER_SIZE) { hg_header = .; . += HEADER_SIZE; }

    hg_scratch = ABSOLUTE(.);
    .scratch (NOLOAD) : { *(VARIABLE) *(COMMON) . = ALIGN(0x1000); }
    hg_scratch_end = ABSOLUTE(.);
    ASSERT(. <= ADDR(.iommu_commands), "the payload outgrew its reserved region")

    /DISCARD/ : { *(.comment .note.* .eh_frame) }
}

NOCROSSREFS_TO(.body .loader)
NOCROSSREFS_TO(.scratch .loader)

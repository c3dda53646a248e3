/* Runs before the launch, so nothing rests on it: an attacker may replace it at will. */
#include "firmware/cpu/apic.h"
#include "firmware/boot/long_mode.h"
#include "firmware/boot/real_mode.h"
#include "firmware/drivers/framebuffer.h"

#define SECOND_PART       (WAKE_STUB_PAGE + 0x100)
#define VIDEO_BIOS        0x10
#define SET_TEXT_MODE     0x0003
#define INIT_SETTLE_LOOPS 0x10000

/* IBM VGA Technical Reference, attribute controller: without this bit the screen stays dark. */
#define VGA_ATTRIBUTES 0x3c0
#define VGA_UNBLANK    0x20

/* Clobbers AX and DX. */
.macro SET_DISPI register, value
    mov $DISPI_INDEX, %dx
    mov $\register, %ax
    out %ax, %dx
    inc %dx
    mov $\value, %ax
    out %ax, %dx
.endm

    .text
    .globl wake_stub_install
wake_stub_install:
    mov %edi, %eax
    mov $WAKE_STUB_PAGE, %edi
    mov $stub, %esi
    mov $(stub_end - stub), %ecx
    rep movsb
    mov %al, WAKE_STUB_PAGE + has_video_bios - stub
    mov $SECOND_PART, %edi
    mov $launch, %esi
    jmp real_mode_install_entry

    .code32
launch:
    LOAD_DATA_SEGMENTS SELECTOR_DATA
    movl $(ICR_OTHERS | ICR_ASSERT | ICR_INIT), APIC_DEFAULT_BASE + APIC_ICR
    mov $INIT_SETTLE_LOOPS, %ecx
1:  loop 1b
    mov $launch_block, %eax
    skinit

/*
 * S3 has reset the video card, and its BIOS is code that must not run inside the launch. UEFI
 * leaves no such BIOS, and its own driver ended with the boot, so there the stub sets a mode itself.
 */
    .section .rodata
    .code16
stub:
    mov $(WAKE_STUB_PAGE >> 4), %ax
    mov %ax, %ss
    mov $PAGE_SIZE, %esp
    cmpb $0, %ss:has_video_bios - stub
    je 1f
    mov $SET_TEXT_MODE, %ax
    int $VIDEO_BIOS
    jmp 2f

1:  mov $DISPI_INDEX, %dx
    mov $DISPI_ID, %ax
    out %ax, %dx
    inc %dx
    in %dx, %ax
    and $~DISPI_ID_REVISION, %ax
    cmp $DISPI_ID_BOCHS, %ax
    jne 2f
    SET_DISPI DISPI_ENABLE, 0
    SET_DISPI DISPI_WIDTH, FRAMEBUFFER_WIDTH
    SET_DISPI DISPI_HEIGHT, FRAMEBUFFER_HEIGHT
    SET_DISPI DISPI_DEPTH, FRAMEBUFFER_DEPTH
    SET_DISPI DISPI_ENABLE, DISPI_ENABLED
    mov $VGA_ATTRIBUTES, %dx
    mov $VGA_UNBLANK, %al
    out %al, %dx

2:  ljmp $(SECOND_PART >> 4), $0
has_video_bios:
    .byte 0
stub_end:

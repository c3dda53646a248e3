/* Runs before the launch, so nothing rests on it: an attacker may replace it at will. */
#include "firmware/cpu/apic.h"
#include "firmware/boot/long_mode.h"
#include "firmware/boot/real_mode.h"

#define SECOND_PART       (WAKE_STUB_PAGE + 0x100)
#define VIDEO_BIOS        0x10
#define SET_TEXT_MODE     0x0003
#define INIT_SETTLE_LOOPS 0x10000

    .text
    .globl wake_stub_install
wake_stub_install:
    mov $WAKE_STUB_PAGE, %edi
    mov $stub, %esi
    mov $(stub_end - stub), %ecx
    rep movsb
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

/* S3 has reset the video card, and its BIOS is code that must not run inside the launch. */
    .section .rodata
    .code16
stub:
    mov $(WAKE_STUB_PAGE >> 4), %ax
    mov %ax, %ss
    mov $PAGE_SIZE, %esp
    mov $SET_TEXT_MODE, %ax
    int $VIDEO_BIOS
    ljmp $(SECOND_PART >> 4), $0
stub_end:

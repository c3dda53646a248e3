/*
 * Prints DR0 to DR3 when it boots, as the paper's Cobra does. A letter on the serial port then puts
 * a key in them, or reboots in one of the ways that table5.py lists.
 */
#include "firmware/boot/multiboot.h"
#include "firmware/boot/real_mode.h"
#include "firmware/cpu/apic.h"
#include "firmware/cpu/x86.h"
#include "firmware/drivers/serial.h"
#include "firmware/lib/string.h"
#include "payload/tresor/tresor.h"

#define EFER_SVME 0x1000 /* APM 3.1.7 */

/* Intel ICH9 datasheet, 13.7.3 and 13.7.5; and the i8042's command to pulse the reset line. */
#define SYSTEM_PORT      0x92
#define SYSTEM_INIT      0x01
#define RESET_PORT       0xcf9
#define RESET_HARD       0x06
#define KEYBOARD_COMMAND 0x64
#define KEYBOARD_RESET   0xfe

#define REAL_MODE(instructions)                                                                    \
    ({                                                                                             \
        const char *code;                                                                          \
        __asm__(".pushsection .rodata; .code16; 1: " instructions "; .code64; .popsection;"        \
                "lea 1b(%%rip), %0"                                                                \
                : "=r"(code));                                                                     \
        code;                                                                                      \
    })
#define MOST_CODE 16

static void run_in_real_mode(const char *code)
{
    memcpy((void *)WAKE_STUB_PAGE, code, MOST_CODE);
    wrmsr(MSR_EFER, rdmsr(MSR_EFER) | EFER_SVME); /* the way out has an STGI */
    real_mode_jump(WAKE_STUB_PAGE);
}

static void print_registers(const char *label)
{
    uint64_t words[4];

    __asm__ volatile("mov %%dr0, %0; mov %%dr1, %1; mov %%dr2, %2; mov %%dr3, %3"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]));
    serial_write(label);
    for (size_t i = 0; i < 2 * sizeof words; i++)
        serial_write((char[]){"0123456789abcdef"[words[i / 16] >> (i % 16 ^ 1) * 4 & 15], 0});
    serial_write("\n");
}

static void reboot(char way)
{
    static const char no_table[10];

    if (way == 'b')
        run_in_real_mode(REAL_MODE("mov $0x7c00, %%sp; sti; int $0x19"));
    else if (way == 'j')
        run_in_real_mode(REAL_MODE("ljmp $0xf000, $0xfff0"));
    else if (way == 'i')
        mmio_write32(APIC_DEFAULT_BASE + APIC_ICR, ICR_INIT | ICR_ASSERT); /* to APIC 0: itself */
    else if (way == 'p')
        outb(SYSTEM_PORT, inb(SYSTEM_PORT) | SYSTEM_INIT);
    else if (way == 'c')
        outb(KEYBOARD_COMMAND, KEYBOARD_RESET);
    else if (way == 'r')
        outb(RESET_PORT, RESET_HARD);
    else if (way == 't')
        __asm__ volatile("lidt %0; ud2" : : "m"(no_table));
}

void guest_main(uintptr_t information)
{
    (void)information;
    serial_start();
    print_registers("booted with ");
    for (char letter;;) {
        while (!serial_poll(&letter))
            cpu_relax();
        if (letter != 'k') {
            reboot(letter);
            return;
        }
        tresor_set_key((const uint8_t *)"a key that has no zero byte in it");
        print_registers("holding ");
    }
}

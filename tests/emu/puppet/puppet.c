/* A guest that does as its serial port says: a letter, then two hexadecimal numbers that each end
 * in a space. It answers with "=", a hexadecimal number and a newline.
 */
#include "firmware/boot/multiboot.h"
#include "firmware/cpu/apic.h"
#include "firmware/cpu/x86.h"
#include "firmware/drivers/serial.h"
#include "firmware/drivers/tpm_port.h"
#include "firmware/platform/clock.h"

static char next_character(void)
{
    char character;
    while (!serial_poll(&character))
        cpu_relax();
    return character;
}

static uint64_t next_number(void)
{
    uint64_t number = 0;
    for (char digit; (digit = next_character()) != ' ';)
        number = number << 4 | (digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return number;
}

static void answer(uint64_t number)
{
    char text[] = "=0123456789abcdef\n";
    for (int place = 16; place > 0; place--, number >>= 4)
        text[place] = "0123456789abcdef"[number & 15];
    serial_write(text);
}

/* Two 32-byte operands at `address`, and after them what each instruction makes of them. */
static void vector_rounds(uint64_t address)
{
    __asm__ volatile("vmovdqu (%0), %%ymm0\n"
                     "vmovdqu 32(%0), %%ymm1\n"
                     "vaesenc %%ymm1, %%ymm0, %%ymm2\n"
                     "vmovdqu %%ymm2, 64(%0)\n"
                     "vaesenclast %%ymm1, %%ymm0, %%ymm2\n"
                     "vmovdqu %%ymm2, 96(%0)\n"
                     "vaesdec %%ymm1, %%ymm0, %%ymm2\n"
                     "vmovdqu %%ymm2, 128(%0)\n"
                     "vaesdeclast %%ymm1, %%ymm0, %%ymm2\n"
                     "vmovdqu %%ymm2, 160(%0)\n"
                     "vpclmulqdq $0x10, %%ymm1, %%ymm0, %%ymm2\n"
                     "vmovdqu %%ymm2, 192(%0)\n" ::"r"(address)
                     : "memory");
}

__attribute__((noipa)) static void copy_bytes(volatile char *to, const char *from)
{
    for (int index = 0; index < 32; index++)
        to[index] = from[index];
}

__attribute__((noipa)) static void copy_vector(uint64_t to, uint64_t from)
{
    __asm__ volatile("vmovdqu (%1), %%ymm3; vmovdqu %%ymm3, (%0)" ::"r"(to), "r"(from) : "memory");
}

__attribute__((noipa)) static void copy_string(uint64_t to, uint64_t from)
{
    uint64_t count = 32;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count)::"memory");
}

/* Reads a constant register at uneven intervals, and counts the answers that differ. */
static uint64_t misreadings(uint64_t address, uint64_t times)
{
    uint32_t first = mmio_read32(address);
    uint64_t count = 0;
    while (times--) {
        for (volatile uint64_t pause = times * 7919 % 100000; pause; pause--)
            ;
        count += mmio_read32(address) != first;
    }
    return count;
}

__attribute__((noipa)) static uint64_t obey(char command, uint64_t a, uint64_t b)
{
    switch (command) {
    case 'w':
        mmio_write64(a, b);
        break;
    case 'r':
        return *(volatile uint64_t *)a;
    case 'm':
        return rdmsr(a);
    case 'M':
        wrmsr(a, b);
        break;
    case '3':
        __asm__ volatile("mov %%cr3, %0" : "=r"(a));
        return a;
    case 'C':
        return (uint64_t)cpuid(a).ebx << 32 | cpuid(a).eax;
    case 'o':
        outw(a, b);
        break;
    case 'i':
        return inb(a);
    case 'c':
        return cpuid(a).ecx;
    case 'x':
        return ((uint64_t(*)(void))a)();
    case 'I':
        apic_stop_others();
        break;
    case 'A':
        apic_start_others(a);
        break;
    case 'n':
        return misreadings(a, b);
    case 'k':
        __asm__ volatile("skinit" ::"a"(a));
        break;
    case 't':
        return tpm_port_open(0) ? tpm_port_exchange((uint8_t *)a, b, PAGE_SIZE) : 0;
    case 'v':
        vector_rounds(a);
        break;
    case 'B':
        copy_bytes((char *)a, (char *)b);
        break;
    case 'V':
        copy_vector(a, b);
        break;
    case 'f':
        __asm__ volatile("clflush 8(%0, %1, 4)" ::"r"(a - 8 - 4 * b), "r"(b) : "memory");
        break;
    case 'F':
        __asm__ volatile("wbinvd" ::: "memory");
        break;
    case 'N':
        __asm__ volatile("movnti %1, (%0)" ::"r"(a), "r"(b) : "memory");
        break;
    case 'S':
        copy_string(a, b);
        break;
    }
    return 0;
}

void guest_main(uintptr_t information)
{
    (void)information;
    serial_start();
    serial_write("puppet ready\n");
    for (;;) {
        char command = next_character();
        uint64_t a = next_number();
        answer(obey(command, a, next_number()));
    }
}

/* A guest kernel that does as the second serial port says: four words in, and three words out. */
#include <stdint.h>

#define PORT         0x2f8
#define LINE_STATUS  (PORT + 5)
#define RECEIVED     0x01
#define CAN_WRITE    0x20
#define NO_EXCEPTION 0xff

#define READ_DR(n)                                                                                 \
    case n:                                                                                        \
        __asm__ volatile("mov %%dr" #n ", %0" : "=r"(low));                                        \
        break
#define WRITE_DR(n)                                                                                \
    case n:                                                                                        \
        __asm__ volatile("mov %0, %%dr" #n : : "r"(b));                                            \
        break

extern const char stubs[][8];
static uint64_t gates[32];

static uint8_t in8(uint16_t port)
{
    uint8_t value;
    __asm__ volatile("inb %1, %0" : "=a"(value) : "Nd"(port));
    return value;
}

static void out8(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port));
}

static uint32_t receive(void)
{
    uint32_t word = 0;
    for (int shift = 0; shift < 32; shift += 8) {
        while (!(in8(LINE_STATUS) & RECEIVED))
            ;
        word |= (uint32_t)in8(PORT) << shift;
    }
    return word;
}

static void answer(uint32_t exception, uint32_t low, uint32_t high)
{
    uint32_t words[] = {exception, low, high};
    for (unsigned i = 0; i < sizeof words; i++) {
        while (!(in8(LINE_STATUS) & CAN_WRITE))
            ;
        out8(PORT, ((uint8_t *)words)[i]);
    }
}

static void obey(char command, uint32_t a, uint32_t b, uint32_t c)
{
    volatile uint32_t *memory = (uint32_t *)a;
    uint32_t low = 0, high = 0;

    switch (command) {
    case 'r':
        low = *memory;
        break;
    case 'f': /* fills b words with c */
        while (b--)
            *memory++ = c;
        break;
    case 's': /* sums b words */
        while (b--)
            low += *memory++;
        break;
    case 'v': /* sums b words, and gives what became of c in the top of a vector register */
        __asm__ volatile("vbroadcastss %0, %%ymm7" : : "m"(c));
        while (b--)
            low += *memory++;
        __asm__ volatile("vextractf128 $1, %%ymm7, %%xmm7; vmovd %%xmm7, %0" : "=r"(high));
        break;
    case 'V': /* turns AVX on */
        __asm__ volatile("mov %0, %%cr4; xsetbv" : : "r"(0x40200), "a"(a), "c"(0), "d"(0));
        break;
    case 'i':
        __asm__ volatile("inl %w1, %0" : "=a"(low) : "d"(a));
        break;
    case 'o': /* c is the width */
        if (c == 1)
            out8(a, b);
        else if (c == 2)
            __asm__ volatile("outw %w0, %w1" : : "a"(b), "d"(a));
        else
            __asm__ volatile("outl %0, %w1" : : "a"(b), "d"(a));
        break;
    case 'm':
        __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(a));
        break;
    case 'M':
        __asm__ volatile("wrmsr" : : "c"(a), "a"(b), "d"(c));
        break;
    case 'd':
        switch (a) {
            READ_DR(0);
            READ_DR(1);
            READ_DR(2);
            READ_DR(3);
            READ_DR(7);
        }
        break;
    case 'D':
        switch (a) {
            WRITE_DR(0);
            WRITE_DR(1);
            WRITE_DR(2);
            WRITE_DR(3);
            WRITE_DR(7);
        }
        break;
    case 'x':
        ((void (*)(void))a)();
        break;
    }
    answer(NO_EXCEPTION, low, high);
}

_Noreturn void puppet_caught(uint32_t vector)
{
    answer(vector, 0, 0);
    for (;;) {
        uint32_t command = receive(), a = receive(), b = receive(), c = receive();
        obey(command, a, b, c);
    }
}

_Noreturn void puppet_start(void)
{
    struct __attribute__((packed)) {
        uint16_t limit;
        void *base;
    } pointer = {sizeof gates - 1, gates};

    for (int i = 0; i < 32; i++) {
        uint32_t stub = (uint32_t)stubs[i];
        gates[i] = (uint64_t)((stub & 0xffff0000) | 0x8e00) << 32 | 0x10 << 16 | (stub & 0xffff);
    }
    __asm__ volatile("lidt %0" : : "m"(pointer) : "memory");
    puppet_caught(NO_EXCEPTION);
}

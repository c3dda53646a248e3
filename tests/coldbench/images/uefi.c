/* What bios.S does, but for the disk, as a UEFI application (UEFI 2.10, 4.3, 12.3 and 12.4). */
#include <stdint.h>

#define UART        0x3f8
#define UART_STATUS (UART + 5)
#define POWER       0x604 /* q35's PM1a_CNT */
#define SWITCH_OFF  0x2000

/* The second function of both the text protocols: ReadKeyStroke and OutputString. */
struct protocol {
    void *reset;
    uint64_t (*use)(struct protocol *, void *);
};

struct system_table {
    uint64_t before[6];
    struct protocol *input;
    void *output_handle;
    struct protocol *output;
};

static volatile char kept[512], wiped[512], command[512];

static uint8_t in(uint16_t port)
{
    uint8_t value;
    __asm__ volatile("inb %1, %0" : "=a"(value) : "d"(port));
    return value;
}

static void ask(const char *prompt, volatile char *line)
{
    for (; *prompt; prompt++) {
        while (!(in(UART_STATUS)&0x20)) {
        }
        __asm__ volatile("outb %0, %1" : : "a"(*prompt), "d"((uint16_t)UART));
    }
    do
        while (!(in(UART_STATUS)&0x01)) {
        }
    while ((*line++ = in(UART)) != '\r');
}

void start(void *image, struct system_table *system)
{
    (void)image;
    system->output->use(system->output, u"Press Enter to begin\r\n");
    for (uint16_t key[2] = {0}; key[1] != '\r';)
        system->input->use(system->input, key);

    __asm__ volatile("cli"); /* The firmware's own driver would keep a copy of what is typed. */
    ask("First \033[1mpassphrase\033[0m: ", kept);
    ask("\nSecond passphrase: ", wiped);
    ask("\nopen> ", command);
    for (unsigned i = 0; i < sizeof wiped; i++)
        wiped[i] = 0;
    ask("\nshut> ", command);
    __asm__ volatile("outw %0, %1; hlt" : : "a"((uint16_t)SWITCH_OFF), "d"((uint16_t)POWER));
}

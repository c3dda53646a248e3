#include "payload/hypercrypt/boot.h"

#include "firmware/cpu/x86.h"
#include "firmware/lib/string.h"
#include "payload/hypercrypt/paging/policy.h"

/* Multiboot 0.6.96, 3.3. */
#define HAS_COMMAND_LINE 0x04
#define HAS_MODULES      0x08
#define HAS_MAP          0x40

struct information {
    uint32_t flags, lower, upper, device, command_line, module_count, modules, symbols[4];
    uint32_t map_size, map;
};

struct module {
    uint32_t start, end, name, reserved;
};

struct __attribute__((packed)) map_entry {
    uint32_t size_of_rest;
    uint64_t base, size;
    uint32_t type;
};

#define SEPARATOR    "-- "
#define IMAGE_SUFFIX ".bin "

struct boot boot = {
    .options = {.window = 1024, .encrypt = 1, .policy = POLICY_REUSE, .drain = 10},
};

static const struct {
    const char *start;
    uint32_t *value;
} options[] = {
    {"window=", &boot.options.window},     {"encrypt=", &boot.options.encrypt},
    {"policy=", &boot.options.policy},     {"drain=", &boot.options.drain},
    {"password=", &boot.options.password}, {"trace=", &boot.options.trace},
};

static bool starts_with(const char *text, const char *start)
{
    return !memcmp(text, start, strlen(start));
}

static uint32_t number_at(const char *text)
{
    uint64_t number = 0;

    do {
        number = number * 10 + (*text - '0');
        if (*text < '0' || *text > '9' || number > UINT32_MAX)
            refuse("an option's value is not a number of 32 bits", 0);
    } while (*++text && *text != ' ');
    return number;
}

static void read_option(const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        if (starts_with(word, options[i].start)) {
            *options[i].value = number_at(word + strlen(options[i].start));
            return;
        }
    refuse("the options are window=, encrypt=, policy=, drain=, password= and trace=", 0);
}

/* Some loaders put the image's path first, which may have spaces. */
static const char *after_path(const char *line)
{
    const char *end = line;

    for (const char *at = line; *at && !starts_with(at, SEPARATOR); at++)
        if (starts_with(at, IMAGE_SUFFIX))
            end = at + strlen(IMAGE_SUFFIX);
    return end;
}

static void read_command_line(const char *line)
{
    for (line = after_path(line); *line && !starts_with(line, SEPARATOR);) {
        if (*line != ' ')
            read_option(line);
        while (*line && *line++ != ' ')
            ;
    }
    if (*line)
        line += strlen(SEPARATOR);
    if (strlen(line) >= BOOT_COMMAND_LINE)
        refuse("Linux's arguments come to # bytes or more", BOOT_COMMAND_LINE);
    memcpy(boot.linux_arguments, line, strlen(line));
    if (boot.options.policy >= POLICIES)
        refuse("there is no policy #", boot.options.policy);
}

void boot_add_range(struct e820_range range)
{
    if (boot.ranges == BOOT_MOST_RANGES || !e820_is_valid(&range, 1))
        refuse("the memory map is damaged, or has over # ranges", BOOT_MOST_RANGES);
    boot.map[boot.ranges++] = range;
}

void boot_read(uintptr_t multiboot_information)
{
    const struct information *given = (const void *)multiboot_information;
    const struct module *modules = (const void *)(uintptr_t)given->modules;

    if (!(given->flags & HAS_MAP))
        refuse("the loader gave no memory map", 0);
    if (!(given->flags & HAS_MODULES) || given->module_count != 2 ||
        modules[0].end > modules[1].start || modules[1].start % PAGE_SIZE)
        refuse("the loader must give Linux and then its initramfs, as page-aligned modules", 0);
    boot.kernel = (struct span){modules[0].start, modules[0].end - modules[0].start};
    boot.initramfs = (struct span){modules[1].start, modules[1].end - modules[1].start};

    for (uintptr_t at = given->map; at < given->map + given->map_size;) {
        const struct map_entry *entry = (const void *)at;
        boot_add_range((struct e820_range){entry->base, entry->size, entry->type});
        at += sizeof entry->size_of_rest + entry->size_of_rest;
    }
    if (given->flags & HAS_COMMAND_LINE)
        read_command_line((const char *)(uintptr_t)given->command_line);
}

/* The guest's I/O ports. Any that is not named here has no device behind it. */
#include "firmware/lib/string.h"
#include "payload/hypercrypt/devices/bus.h"
#include "payload/hypercrypt/devices/proxy.h"
#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/paging/window.h"
#include "payload/hypercrypt/svm/vcpu.h"

/* APM 15.10. */
#define MAP_SIZE       0x3000
#define ACCESS_IN      0x01
#define ACCESS_STRING  0x04
#define ACCESS_SIZE_AT 4
#define ACCESS_PORT_AT 16

#define PCI_ADDRESS 0xcf8
#define PCI_DATA    0xcfc

/* The ICH9 of QEMU's q35, as SeaBIOS sets it up and its ACPI tables describe it. */
#define RESET_CONTROL 0xcf9
#define RESET_CPU     0x04
#define RESET_SYSTEM  0x02
#define SMI_COMMAND   0x0b2
#define ACPI_ENABLE   0x02
#define PM1_STATUS    0x600
#define STATUS_WOKEN  0x8000
#define PM1_CONTROL   0x604
#define SLEEP_ENABLE  0x2000
#define SLEEP_TYPE    0x1c00 /* 0 is power off */

/* The 8042 keyboard controller. Its output port drives A20 and the reset line. */
#define KEYBOARD_CONTROL 0x64
#define KEYBOARD_RESET   0xfe

/* None of these can reach memory. QEMU's fw_cfg can, which is why this is no list of bans. */
static const struct {
    uint16_t first, last;
} direct[] = {
    {0x020, 0x021}, {0x0a0, 0x0a1}, {0x4d0, 0x4d1}, /* PICs */
    {0x040, 0x043}, {0x061, 0x061},                 /* timer */
    {0x060, 0x060},                                 /* the keyboard's data */
    {0x070, 0x071},                                 /* clock */
    {0x080, 0x080},                                 /* delay */
    {0x2f8, 0x2ff}, {0x3f8, 0x3ff},                 /* serial ports */
    {0x3b0, 0x3df},                                 /* VGA */
    {0x602, 0x603}, {0x608, 0x60b}, {0x620, 0x62f}, /* ACPI's enables, timer and events */
    {0xcd8, 0xcf7},                                 /* ACPI's list of CPUs */
};

static uint32_t pci_address;
static bool refused_sleep;

uintptr_t port_map(void)
{
    uint8_t *map = memset(memory_take(MAP_SIZE), 0xff, MAP_SIZE);

    for (size_t i = 0; i < ARRAY_SIZE(direct); i++)
        for (unsigned port = direct[i].first; port <= direct[i].last; port++)
            map[port / 8] &= ~(1 << port % 8);
    return (uintptr_t)map;
}

void reset_machine(void)
{
    window_abandon();
    outb(RESET_CONTROL, RESET_SYSTEM | RESET_CPU);
    halt_forever();
}

/* S3 would lose the key, and with it all of RAM. To the guest, it ends as soon as it begins. */
static void write_power_control(uint16_t value)
{
    if (value & SLEEP_ENABLE && value & SLEEP_TYPE) {
        refused_sleep = true;
        return;
    }
    if (value & SLEEP_ENABLE)
        window_abandon();
    outw(PM1_CONTROL, value);
    if (value & SLEEP_ENABLE)
        halt_forever();
}

static void command_keyboard(uint8_t command)
{
    switch (command) {
    case 0x20:          /* read the mode */
    case 0x60:          /* write it */
    case 0xa7 ... 0xab: /* switch the mouse; self-tests */
    case 0xad ... 0xae: /* switch the keyboard */
    case 0xd2 ... 0xd4: /* a byte as if from the keyboard or the mouse, or one for the mouse */
        outb(KEYBOARD_CONTROL, command);
        break;
    case KEYBOARD_RESET:
        reset_machine();
    }
}

static uint32_t read_port(uint16_t port, unsigned size)
{
    switch (port) {
    case PCI_ADDRESS:
        return pci_address;
    case PCI_DATA ... PCI_DATA + 3:
        return bus_read(pci_address) >> 8 * (port - PCI_DATA);
    case PM1_STATUS:
        return inw(port) | (refused_sleep ? STATUS_WOKEN : 0);
    case KEYBOARD_CONTROL:
        return inb(port);
    case PM1_CONTROL:
        return inw(port);
    case PROXY_PORTS ... PROXY_PORTS_END - 1:
        return proxy_read(port, size);
    }
    return UINT32_MAX;
}

static void write_port(uint16_t port, unsigned size, uint32_t value)
{
    if (port == PCI_ADDRESS && size == 4)
        pci_address = value;
    else if (port == PCI_DATA && size == 4)
        bus_write(pci_address, value);
    else if (port >= PROXY_PORTS && port < PROXY_PORTS_END)
        proxy_write(port, value);
    else if (port == RESET_CONTROL && value & RESET_CPU)
        reset_machine();
    else if (port == KEYBOARD_CONTROL)
        command_keyboard(value);
    else if (port == SMI_COMMAND && value == ACPI_ENABLE)
        outb(port, value);
    else if (port == PM1_CONTROL && size == 2)
        write_power_control(value);
    else if (port == PM1_STATUS && size == 2) {
        refused_sleep &= !(value & STATUS_WOKEN);
        outw(port, value);
    }
}

bool emulate_port(struct core *self)
{
    struct vmcb *vmcb = &self->vmcb;
    uint16_t port = vmcb->exit_info1 >> ACCESS_PORT_AT;
    unsigned size = vmcb->exit_info1 >> ACCESS_SIZE_AT & 7;
    uint64_t mask = (1ull << 8 * size) - 1;

    if (vmcb->exit_info1 & ACCESS_STRING)
        return false;
    if (vmcb->exit_info1 & ACCESS_IN)
        vmcb->rax = (size == 4 ? 0 : vmcb->rax & ~mask) | (read_port(port, size) & mask);
    else
        write_port(port, size, vmcb->rax & mask);
    return true;
}

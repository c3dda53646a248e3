/* Runs the shipped USB driver under orders from the serial port, and prints what it sees. */
#include "firmware/boot/multiboot.h"
#include "firmware/cpu/x86.h"
#include "firmware/drivers/serial.h"
#include "firmware/drivers/usb/usb.h"
#include "firmware/platform/pci.h"

#define POLLS_FOR_A_SCAN 600

static _Alignas(PAGE_SIZE) uint8_t dma[USB_DMA_SIZE];
static struct pci_state snapshot;

static void say(const char *label, uint32_t value)
{
    char digits[] = " 00000000\n";

    for (int i = 8; i; i--, value >>= 4)
        digits[i] = "0123456789abcdef"[value & 0xf];
    serial_write(label);
    serial_write(digits);
}

static void admit(uint16_t requester)
{
    say("admit", requester);
    say("master-before-admit",
        pci_read16(snapshot.controllers[0].address, PCI_COMMAND) & PCI_COMMAND_MASTER);
}

static void list_bus_masters(void)
{
    for (int function = pci_next(PCI_NONE); function != PCI_NONE; function = pci_next(function))
        if (pci_read16(function, PCI_COMMAND) & PCI_COMMAND_MASTER)
            say("master", function);
}

/* Clears what S3 clears, children before the bridges that lead to them. */
static void lose_configuration(void)
{
    static uint16_t functions[256];
    unsigned count = 0;

    for (int function = pci_next(PCI_NONE); function != PCI_NONE; function = pci_next(function))
        functions[count++] = function;
    while (count--) {
        pci_write16(functions[count], PCI_COMMAND, 0);
        for (unsigned offset = PCI_BAR0; offset < 0x30; offset += 4)
            pci_write32(functions[count], offset, 0);
    }
}

void guest_main(uintptr_t information)
{
    bool polling = true;
    struct key_event event;
    char order;

    (void)information;
    serial_start();
    pci_state_save(&snapshot);
    lose_configuration();
    pci_state_restore(&snapshot);
    usb_keyboard_start(&snapshot, dma, sizeof dma, admit);
    list_bus_masters();
    say("ready", (uintptr_t)dma);

    for (;;) {
        if (polling && usb_keyboard_poll(&event))
            say(event.pressed ? "down" : "up", event.code);
        if (!serial_poll(&order))
            continue;
        polling = order != 'b'; /* busy */
        if (order == 's')
            usb_keyboard_stop();
        if (order == 'm')
            list_bus_masters();
        for (int i = 0; order == 'w' && i < POLLS_FOR_A_SCAN; i++)
            usb_keyboard_poll(&event);
        say("done", order);
    }
}

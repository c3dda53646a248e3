# What a payload links for USB keyboards, beside platform/clock.c, platform/pci.c and lib/string.c.
USB_SOURCES := firmware/platform/pci_state.c $(wildcard firmware/drivers/usb/*.c)

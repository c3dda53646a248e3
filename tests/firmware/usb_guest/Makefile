all: $(O)/guest.bin

include firmware/multiboot.mk firmware/drivers/usb/usb.mk

$(O)/guest.elf: $(call objects,../tests/firmware/usb_guest/guest.c $(USB_SOURCES))

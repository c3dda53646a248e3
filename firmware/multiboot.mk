# Small bare-metal guests. List a guest's objects as prerequisites of $(O)/NAME.elf, and ask for
# $(O)/NAME.bin, the flat image that a Multiboot loader takes.

include firmware/firmware.mk

MULTIBOOT_SOURCES := $(addprefix firmware/,boot/multiboot.S boot/long_mode.S platform/clock.c \
	platform/pci.c drivers/serial.c lib/string.c)

.SECONDARY:

$(O)/%.elf: $(O)/firmware/boot/multiboot.lds $(call objects,$(MULTIBOOT_SOURCES))
	ld $(BARE_LDFLAGS) -T $< -o $@ $(filter %.o %.a,$^)

$(O)/%.bin: $(O)/%.elf
	objcopy -O binary $< $@

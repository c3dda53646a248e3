all: $(O)/rebooter.bin

include firmware/multiboot.mk
include payload/tresor/tresor.mk

$(O)/rebooter.elf: $(call objects,defences/tresor/bench/rebooter/rebooter.c \
	firmware/boot/real_mode.S \
	$(TRESOR_REGISTERS))

all: $(O)/scraper.bin $(O)/scraper-ata.bin $(O)/rom.bin $(O)/rom-uefi.bin

include firmware/multiboot.mk

$(O)/scraper.elf: $(call objects,$(addprefix attacks/scraper/,registers.S scraper.c disk.c) \
	firmware/drivers/virtio.c)
$(O)/scraper-ata.elf: $(call objects,$(addprefix attacks/scraper/,registers.S scraper.c ata.c))

# Every address in a ROM is relative to its start, so it needs no linking.
$(O)/rom.bin $(O)/rom-uefi.bin: $(O)/%.bin: $(O)/attacks/scraper/%.o
	objcopy -O binary -j .text $< $@

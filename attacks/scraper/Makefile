all: $(O)/scraper.bin $(O)/scraper-ata.bin $(O)/rom.bin

include firmware/multiboot.mk

$(O)/scraper.elf: $(call objects,$(addprefix attacks/scraper/,registers.S scraper.c disk.c) \
	firmware/drivers/virtio.c)
$(O)/scraper-ata.elf: $(call objects,$(addprefix attacks/scraper/,registers.S scraper.c ata.c))

# Every address in the ROM is relative to its start, so it needs no linking.
$(O)/rom.bin: $(O)/attacks/scraper/rom.o
	objcopy -O binary -j .text $< $@

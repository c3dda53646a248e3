include payload/bear/bear.mk

SOURCES := $(ARM_FIRMWARE) payload/bear/kernel/edu.c defences/bear/bench/chunks.c

$(O)/chunks.elf: $(call objects,$(SOURCES)) $(BEARSSL)/libbearssl.a $(CHIP_SCRIPT)
	$(LINK_FOR_CHIP)

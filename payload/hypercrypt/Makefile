# Builds hypercrypt.bin, a Multiboot image; hypercrypt.elf, its symbols; and libreplay.so, which
# runs the very same policy object on the host.
include firmware/firmware.mk payload/tresor/tresor.mk

HERE := payload/hypercrypt
SOURCES := $(TRESOR_SOURCES) $(TRESOR_REGISTERS) \
	$(addprefix firmware/boot/,multiboot.S long_mode.S real_mode.S) \
	$(addprefix firmware/cpu/,apic.c cache.c rdrand.c smp.c smp_entry.S) \
	$(addprefix firmware/platform/,clock.c e820.c iommu.c pci.c) \
	$(addprefix firmware/drivers/,console.c framebuffer.c ps2.c serial.c) \
	$(addprefix firmware/drivers/,tpm_port.c tis.c crb.c virtio.c) \
	$(addprefix firmware/lib/,keymap.c string.c) \
	$(addprefix payload/tpm/,marshal.c crypt.c session.c command.c commands.c policy.c) \
	$(wildcard $(HERE)/*.c $(HERE)/*/*.[cS])

all: $(O)/hypercrypt.bin $(O)/libreplay.so

$(O)/hypercrypt.bin: $(O)/hypercrypt.elf
	objcopy -O binary $< $@

$(O)/hypercrypt.elf: $(O)/$(HERE)/hypercrypt.lds $(call objects,$(SOURCES))
	ld $(BARE_LDFLAGS) -o $@ -T $^ $(BEARSSL)/libbearssl.a

$(O)/libreplay.so: $(call objects,$(addprefix $(HERE)/paging/,policy.c ahead.c host/replay.c))
	$(CC) -shared -Wl,-Bsymbolic,--no-undefined,--fatal-warnings -o $@ $^

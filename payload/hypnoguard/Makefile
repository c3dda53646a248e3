# Builds hypnoguard.bin, the image that the guest tool enrols, and hypnoguard.elf, its symbols.
include firmware/firmware.mk payload/crypto/crypto.mk firmware/drivers/usb/usb.mk
include payload/hypnoguard/unlock/unlock.mk

SOURCES := $(CRYPTO_SOURCES) $(USB_SOURCES) $(UNLOCK_SOURCES) \
	$(addprefix firmware/boot/,long_mode.S real_mode.S skinit.S wake_stub.S) \
	$(addprefix firmware/cpu/,apic.c rdrand.c smp.c smp_entry.S traps.c) \
	$(addprefix firmware/platform/,acpi.c clock.c e820.c guard.c iommu.c pci.c physical.c) \
	$(addprefix firmware/drivers/,console.c framebuffer.c ps2.c serial.c) \
	$(addprefix firmware/drivers/,tpm_port.c tis.c crb.c) \
	firmware/lib/string.c \
	$(addprefix payload/hypnoguard/,header.c image.S loader.c plan.c ram.c report.c sleep.c) \
	$(addprefix payload/hypnoguard/,tables.c wake.c)

$(O)/hypnoguard.bin: $(O)/hypnoguard.elf
	objcopy -O binary $< $@

$(O)/hypnoguard.elf: $(O)/payload/hypnoguard/hypnoguard.lds $(call objects,$(SOURCES))
	ld $(BARE_LDFLAGS) -o $@ -T $^ $(BEARSSL)/libbearssl.a
	objcopy -O binary --only-section=.body $@ body.bin
	sha256sum body.bin | cut -c 1-64 | tr a-f A-F | basenc --base16 --decode > body.digest
	objcopy --update-section .body_digest=body.digest $@

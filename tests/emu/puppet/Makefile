all: $(O)/puppet.bin

include firmware/multiboot.mk

$(O)/puppet.elf: $(call objects,../tests/emu/puppet/puppet.c firmware/cpu/apic.c \
	$(addprefix firmware/drivers/,tpm_port.c tis.c crb.c))

# The tracer's tests expect every caller in a chain.
CFLAGS += -fno-optimize-sibling-calls

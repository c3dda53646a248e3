# Flags and rules for freestanding x86-64 code. make runs at the top of the source tree, with the
# output folder in $(O); headers are included by their path from there.

CC := gcc
WARNINGS := -Wall -Wextra

# Position-independent, so that the same objects link into a payload and into host tests. C stays
# out of the vector registers, which belong to the ciphers, and out of the red zone, which an NMI
# would overwrite.
FREESTANDING := -std=gnu11 -O2 -g -ffile-prefix-map=$(CURDIR)=. -ffreestanding -fpie \
	-mgeneral-regs-only -mno-red-zone -fno-stack-protector -fcf-protection=none \
	-fno-asynchronous-unwind-tables -fno-delete-null-pointer-checks -fno-strict-aliasing \
	--param=min-pagesize=0 -U_FORTIFY_SOURCE -ffunction-sections -fdata-sections
INCLUDES := -I. $(if $(BEARSSL),-isystem $(BEARSSL)/inc)
CFLAGS := $(FREESTANDING) $(WARNINGS) $(INCLUDES)
BARE_LDFLAGS := -static -nostdlib --gc-sections --build-id=none -z noexecstack \
	--no-warn-rwx-segments --fatal-warnings

# $(call objects,SOURCES)
objects = $(patsubst %,$(O)/%.o,$(basename $(1)))

.DELETE_ON_ERROR:

$(O)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

$(O)/%.o: %.S
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -Wa,--noexecstack -c -o $@ $<

$(O)/%.lds: %.lds.S
	@mkdir -p $(@D)
	$(CC) $(INCLUDES) -E -P -x assembler-with-cpp -o $@ $<

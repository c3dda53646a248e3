# The static guest program `hypnoguard`. PARENT is where its default directory lies.
include firmware/firmware.mk
include payload/hypnoguard/unlock/unlock.mk

TOOL_OBJECTS := $(call objects,$(wildcard payload/hypnoguard/tool/*.c))
# firmware/lib/string.c replaces the C library's copying, which leaves secrets in vector registers.
SHARED_OBJECTS := $(call objects,$(UNLOCK_SOURCES) payload/tpm/provision.c firmware/lib/string.c)

$(TOOL_OBJECTS): CFLAGS := -std=gnu11 -O2 -D_GNU_SOURCE -mgeneral-regs-only -fstack-protector-strong \
	$(WARNINGS) $(INCLUDES) $(if $(PARENT),-DDEFAULT_PARENT='"$(PARENT)"')

$(O)/hypnoguard: $(TOOL_OBJECTS) $(O)/libunlock.a
	$(CC) -static -s -Wl,--gc-sections -o $@ $^ $(BEARSSL)/libbearssl.a

$(O)/libunlock.a: $(SHARED_OBJECTS)
	ar rcsD $@ $^

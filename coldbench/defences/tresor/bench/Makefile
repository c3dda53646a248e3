# The timing loops. The cipher itself comes from libtresor.so.
include firmware/firmware.mk

$(O)/libloops.so: defences/tresor/bench/loops.c
	$(CC) -std=gnu11 -O2 -fPIC $(WARNINGS) -I. -shared -o $@ $^

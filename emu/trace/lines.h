/* Which cache lines a write-back cache could still hold, so that DRAM keeps what was there before.
 * The cache is taken to be endless: only an instruction that flushes a line writes it back. */
#pragma once
#include <qemu-plugin.h>
#include <stdbool.h>
#include <stddef.h>

#include "shared.h"

void lines_start(struct shared *shared, const uint8_t *ram, size_t ram_size);

/* Call after the store. It lies within one page; `at` is an offset into `ram`. */
void lines_note_store(size_t at, size_t size, bool past_the_cache);

/* `op` is the opcode, after its prefixes; `rex` is that prefix or 0. */
bool lines_is_non_temporal(const uint8_t *op);
void lines_instrument(struct qemu_plugin_insn *instruction, const uint8_t *op, uint8_t rex);

/* Supplied by the plugin: where a physical address lies in `ram`, or NOT_RAM. */
#define NOT_RAM SIZE_MAX
size_t ram_offset_of(uint64_t physical);

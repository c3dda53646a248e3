/* What the rest of QEMU calls. None of it does anything without -follow. */
#pragma once
#include "exec/memopidx.h"
#include "qemu/atomic.h"

/* Among a block's cflags: it carries marks. */
#define CF_FOLLOW 0x00080000
/* Among a helper's flags: skip the call, and return 0, if its first argument is 0. */
#define TCG_CALL_IF_FIRST 0x0080

extern const uint32_t *follow_active;

/* Whether anything has been marked yet. */
static inline bool following(void)
{
    return unlikely(qatomic_read(follow_active));
}

void follow_open(const char *path);

/* Translation. */
struct DisasContextBase;
struct TCGTemp;
void follow_add_globals(void);
void follow_gen_block(struct DisasContextBase *block);
void follow_gen_call(struct DisasContextBase *block);
void follow_gen_return(struct DisasContextBase *block, struct TCGTemp *target);
void follow_instrument(void);

/* The CPU, outside translated code. */
void follow_reset(CPUState *cpu, bool keep_vectors);
void follow_helper_stored(CPUState *cpu, uint64_t address, MemOpIdx access);

/* A machine. `offset` is a ram_addr_t. */
void follow_device_wrote(uint64_t offset, uint64_t size);
void follow_device_reads(uint64_t offset, uint64_t size);
void follow_register_saved(CPUState *cpu, int number, uint64_t physical);
void follow_register_restored(CPUState *cpu, int number, uint64_t physical);

/* A single program. */
void follow_program_loaded(CPUState *cpu, uint64_t strings, uint64_t end);
void follow_thread_starts(CPUState *cpu);
void follow_thread_copied(CPUState *to, CPUState *from);
void follow_kernel_may_write(uint64_t address, uint64_t size);
void follow_syscall_starts(CPUState *cpu, int number);
void follow_syscall_ended(CPUState *cpu, int number, const uint64_t *arguments, int64_t result);
void follow_signal_delivered(CPUState *cpu, uint64_t context, uint64_t vectors);
void follow_signal_returned(CPUState *cpu, uint64_t context, uint64_t vectors);
/* The command that runs this one under the engine, or NULL. Free it with g_strfreev(). */
char **follow_command(int folder, const char *path, char **arguments);

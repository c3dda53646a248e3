#include "payload/bear/kernel/context.h"

#include "firmware/lib/string.h"
#include "payload/bear/kernel/pager.h"

#define STACK_ALIGNMENT 8

struct __attribute__((aligned(STACK_ALIGNMENT))) context {
    struct trap_frame registers;
    struct fpu_state fpu;
    uint32_t thread_register;
};

/* Always for writing, because a copy in DRAM is good only for the `dead_stack` that it had. */
static struct context *context_of(struct space *space)
{
    uint8_t *top_page = pager_get(space, space->first_page[PART_COUNT] - 1, true);
    return top_page ? (struct context *)(top_page + PAGE_SIZE) - 1 : NULL;
}

static void leave(struct space *space, uint32_t sp)
{
    mmu_unmap_all();
    if (space->layout.mode != MODE_DYNAMIC)
        return;
    /* The calling convention keeps nothing below the stack pointer. */
    uint32_t below = sp - (USER_END - PAGE_SIZE);
    space->dead_stack = below <= PAGE_SIZE - sizeof(struct context) ? below & -STACK_ALIGNMENT : 0;
    pager_evict_all(space);
}

bool context_create(struct space *space, uint32_t entry, const char *command)
{
    struct context *context = context_of(space);
    if (!context)
        return false;
    size_t size = strlen(command) + 1, room = (size + STACK_ALIGNMENT - 1) & -STACK_ALIGNMENT;
    uint32_t sp = USER_END - sizeof(*context) - room;
    memcpy((uint8_t *)context - room, command, size);
    context->registers = (struct trap_frame){
        .r = {sp},
        .sp = sp,
        .pc = entry & ~1,
        .psr = entry & 1 ? PSR_THUMB : 0,
    };
    leave(space, sp);
    return true;
}

bool context_save(struct space *space, const struct trap_frame *frame)
{
    struct context *context = context_of(space);
    if (!context)
        return false;
    context->registers = *frame;
    fpu_save(&context->fpu);
    context->thread_register = read_register(TPIDRURW);
    leave(space, frame->sp);
    return true;
}

bool context_restore(struct space *space, struct trap_frame *frame)
{
    const struct context *context = context_of(space);
    if (!context)
        return false;
    space->dead_stack = 0;
    *frame = context->registers;
    /* An unprotected stack lies in DRAM, where anyone could have asked for a privileged mode. */
    frame->psr = (frame->psr & PSR_USER_BITS) | PSR_NO_FIQ | MODE_USER;
    fpu_restore(&context->fpu);
    write_register(TPIDRURW, context->thread_register);
    return true;
}

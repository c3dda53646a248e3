/*
 * The guest's debug registers are stand-ins, so the key never leaves the real ones. A real
 * breakpoint would compare the guest's addresses with the key, so none is ever enabled.
 */
#include "payload/hypercrypt/status.h"
#include "payload/hypercrypt/svm/instruction.h"
#include "payload/hypercrypt/svm/vcpu.h"

/* APM 13.1.1. */
#define DR7_ENABLES 0xff

static void warn_of_breakpoints(void)
{
    static bool warned;

    if (!warned)
        say("the guest's hardware breakpoints will not fire: their registers hold the key", 0);
    warned = true;
}

bool emulate_debug_register(struct core *self)
{
    struct vmcb *vmcb = &self->vmcb;
    unsigned number = (vmcb->exit_code - EXIT_READ_DR) % (EXIT_WRITE_DR - EXIT_READ_DR);
    bool control = number >= DEBUG_ADDRESSES;
    uint64_t *ours = control ? &self->debug_control : &self->debug_addresses[number];
    uint64_t mask = guest_is_64_bit(vmcb) ? UINT64_MAX : UINT32_MAX;
    struct move move;

    if (vmcb->cpl || !decode_debug_move(self, &move))
        return false;
    if (vmcb->exit_code >= EXIT_WRITE_DR)
        *ours = *move.general & mask;
    else
        *move.general = (*ours | (control ? DR7_FIXED : 0)) & mask;
    if (self->debug_control & DR7_ENABLES)
        warn_of_breakpoints();
    instruction_complete(vmcb, move.size);
    return true;
}

/* The instruction at which the guest has exited. Not every CPU reports its operands. */
#pragma once
#include "payload/hypercrypt/svm/cores.h"

/* A MOV between a general register and something else. */
struct move {
    uint64_t *general;
    unsigned size; /* of the instruction */
};

bool guest_is_64_bit(const struct vmcb *vmcb);

/*
 * Each is false for any other instruction, for a prefix other than REX, and in a guest that has
 * paging but not long mode. The caller holds the cores' lock.
 */
bool decode_debug_move(struct core *self, struct move *move); /* to or from a debug register */
bool decode_store(struct core *self, struct move *move);      /* of 32 bits, to memory */

/* Lets the guest go on after an instruction of `size` bytes that has been carried out for it. */
void instruction_complete(struct vmcb *vmcb, unsigned size);

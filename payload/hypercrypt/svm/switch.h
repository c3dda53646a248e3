/* The only two places where the global interrupt flag is set. */
#pragma once

#define WOKEN_BY_NMI 0x100
#define STUB_SIZE    8

#ifndef __ASSEMBLER__
#include "payload/hypercrypt/svm/cores.h"

/* Every general register is the guest's own when it runs. */
void switch_to_guest(struct vmcb *vmcb, struct registers *registers);

/* Returns the vector of the interrupt that ended the halt, if one did, plus WOKEN_BY_NMI. */
unsigned switch_halt(bool interrupts);

/* The handlers that end a halt. The stubs are for the vectors from 32 on. */
extern const char switch_nmi[], switch_stubs[][STUB_SIZE];
#endif

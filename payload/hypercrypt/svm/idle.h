/* A halted guest, and the draining of its window. */
#pragma once
#include "payload/hypercrypt/svm/cores.h"

/* Measures the clocks, on the boot core once it has joined. */
void idle_prepare(void);

/* Waits as the guest's HLT would, and leaves the interrupt that ends it ready for injection. */
void idle(struct core *self);

/* A halted guest, and the draining of its window. */
#pragma once
#include "payload/hypercrypt/svm/cores.h"

/* Measures the clocks, on the boot core once it has joined. */
void idle_prepare(void);

/* Drains the window if that is due, whether the guest works or not. False if none need follow. */
bool idle_drain(void);

/* Waits as the guest's HLT would, and leaves the interrupt that ends it ready for injection. */
void idle(struct core *self);

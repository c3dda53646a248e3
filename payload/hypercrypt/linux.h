/* Loading Linux by its 32-bit boot protocol. */
#pragma once
#include "payload/hypercrypt/svm/cores.h"

/* Moves the kernel and its initramfs into the guest's RAM, and points a fresh CPU at them. */
void linux_load(struct core *self);

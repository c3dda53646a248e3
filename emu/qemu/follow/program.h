/* What the files for a single program share. Its addresses are the host's. */
#pragma once
#include "engine.h"

extern const char *follow_path;

void follow_publish(CPUX86State *env);
/* An arrival by the system call that has just ended. */
struct arrival follow_arrival(CPUX86State *env);
/* Clears the marks of the bytes that have changed since follow_kernel_may_write(). */
void follow_settle_writes(void);

/* A keyboard on the i8042 controller, polled. */
#pragma once
#include "firmware/lib/key.h"

void ps2_start(void);
bool ps2_poll(struct key_event *event);

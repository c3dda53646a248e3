#pragma once
#include "firmware/lib/string.h"

int strcmp(const char *a, const char *b);

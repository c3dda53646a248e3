#pragma once
#include <stdbool.h>

/* True if the path lies on dm-crypt, or on devices that all do, as with LVM inside LUKS. */
bool is_on_encrypted_volume(const char *path);

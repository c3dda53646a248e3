/* ACPI's tables stay unencrypted, for the firmware, and yet Linux runs their code after a wake. */
#pragma once
#include "payload/hypnoguard/header.h"

/* Hashes where each table lies and what it holds. If one cannot be read, gives zeros and false. */
bool hg_digest_acpi(uint64_t pointer, uint8_t digest[HG_DIGEST_SIZE]);

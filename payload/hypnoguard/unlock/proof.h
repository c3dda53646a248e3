#pragma once
#include "payload/hypnoguard/unlock/operations.h"

/* Shows a quote of PCR 17 for each nonce that is typed, until "exit" or a failure. */
bool hg_give_proofs(struct hg_link *link, struct typing *typing);

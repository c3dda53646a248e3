/*
 * Which pages enter and leave the window. A policy sees what a hypervisor can: each fault, and a
 * frame's accessed bit when it asks. It touches no hardware, so the same object also replays
 * traces.
 */
#pragma once
#include "payload/hypercrypt/paging/ahead.h"

enum policy_kind {
    POLICY_FIFO,
    POLICY_SECOND_CHANCE,
    POLICY_REUSE,
    POLICIES
};

/* Whether a frame was used since it was filled, or since the last call for it. */
typedef bool policy_probe(uint32_t frame);

/* The most pages that one fault brings in. */
#define POLICY_MOST_PAGES 32

struct policy;

/* The bytes that a policy needs, for page numbers below `pages`. They must start as zeros. */
size_t policy_size(uint32_t frames, uint64_t pages);
void policy_start(struct policy *policy, enum policy_kind kind, uint32_t frames, uint32_t pages,
                  policy_probe *used, ahead_probe *state);

/* Answers a fault on `references[0]`: adds the pages to read ahead, and counts them all. */
uint32_t policy_plan(struct policy *policy, uint32_t references[POLICY_MOST_PAGES]);

/* A page of the plan has been put into a free frame. */
void policy_admit(struct policy *policy, uint32_t frame, uint32_t reference);

/* Chooses a frame to free. Some frame must be in use. */
uint32_t policy_evict(struct policy *policy);

/* A frame was freed for another reason. */
void policy_forget(struct policy *policy, uint32_t frame);

/* The window drains: no page that was last used before now may be read ahead, if it is private. */
void policy_drain(struct policy *policy);

/* One call of a named routine. */
#pragma once
#include "engine.h"

struct call {
    struct routine *routine;
    uint32_t site;
    uint64_t slot, target; /* where its return address lies, and what that is */
    uint64_t space, thread;
    uint64_t arguments[FROM_NOTHING + 1];
    /* From when it was called. */
    uint8_t message;
    GArray *older; /* the runs of marked bytes in its output */
    int listed;    /* its places in `unfinished` are below this */
    QLIST_ENTRY(call) link;
};

static inline bool clears(const struct routine *routine)
{
    return routine->action == ACTION_CLEAR;
}

void follow_begin_call(CPUX86State *env, struct call *call);
void follow_act(CPUX86State *env, const struct call *call);
/* Frees it, unless it is NULL. */
void follow_end_call(struct call *call);

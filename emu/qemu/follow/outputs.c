/* Clears or marks what a named routine has put out. */
#include "outputs.h"

/* No routine puts out more. A larger size was misread, and must not clear all of memory. */
#define MAX_SIZE (1ll << 31)
/* How much of an output is examined at the call, if its size is known only at the return. */
#define GUESSED_SIZE (16 << 10)

struct span {
    uint64_t address, size;
};

struct run {
    struct span span;
    uint32_t writer;
};

/* The part of a span that lies in one page. */
struct part {
    uint64_t address, size, cell;
};

static bool next_part(CPUX86State *env, struct span span, struct part *part)
{
    part->address += part->size;
    if (part->address >= span.address + span.size)
        return false;
    part->size = within_page(part->address, span.address + span.size - part->address);
    part->cell = follow_cell(env, part->address);
    return true;
}

/* Leaves out the pages that are absent. */
#define for_each_part(part, env, span)                                                             \
    for (struct part part = {(span).address}; next_part(env, span, &part);)                        \
        if (part.cell != NO_CELL)

static bool may_be_marked(struct part part)
{
    return follow_cells.page_flags[part.cell / PAGE];
}

static int64_t evaluate(CPUX86State *env, const struct call *call, const struct value *value)
{
    uint64_t base = call->arguments[value->from];

    if (value->indirect && (!base || !follow_read(env, base + value->at, &base, value->width)))
        base = 0;
    return (base & low_bytes(value->width)) * value->times + value->plus;
}

static struct span locate(CPUX86State *env, const struct call *call, const struct buffer *buffer)
{
    int64_t address = evaluate(env, call, &buffer->pointer);
    int64_t size = evaluate(env, call, &buffer->size);
    bool null = buffer->pointer.from != FROM_NOTHING && address == buffer->pointer.plus;

    return (struct span){address,
                         buffer->pointer.given && !null && size > 0 && size < MAX_SIZE ? size : 0};
}

/* The secrets that reach some byte of it directly. */
static uint8_t secrets_in(CPUX86State *env, struct span span)
{
    uint8_t all = 0;

    for_each_part(part, env, span)
    {
        const uint8_t *marks = follow_cells.marks + part.cell;
        for (size_t i = 0; may_be_marked(part) && i < part.size; i++)
            all |= marks[i] & DIRECT ? marks[i] : 0;
    }
    return all & ~DIRECT;
}

static void note_older(struct call *call, struct part part)
{
    for (size_t i = 0; may_be_marked(part) && i < part.size; i++) {
        if (!follow_cells.marks[part.cell + i])
            continue;
        struct run run = {{part.address + i, 1}, follow_cells.writers[part.cell + i]};
        call->older = call->older ?: g_array_new(false, false, sizeof(struct run));
        struct run *last =
            call->older->len ? &g_array_index(call->older, struct run, call->older->len - 1) : NULL;
        if (last && last->writer == run.writer &&
            last->span.address + last->span.size == run.span.address)
            last->span.size++;
        else
            g_array_append_val(call->older, run);
    }
}

static void list_unfinished(struct call *call, struct part part, int *index)
{
    typeof(&follow_cells.area->unfinished[0]) list = follow_cells.area->unfinished;

    if (*index < MAX_UNFINISHED && list[*index].call == (uintptr_t)call &&
        list[*index].cell + list[*index].size == part.cell) {
        list[*index].size += part.size;
        return;
    }
    for (; *index < MAX_UNFINISHED; ++*index) {
        if (!list[*index].call && !qatomic_cmpxchg(&list[*index].call, 0, (uintptr_t)call)) {
            list[*index].cell = part.cell;
            list[*index].size = part.size;
            call->listed = *index + 1;
            return;
        }
    }
}

void follow_begin_call(CPUX86State *env, struct call *call)
{
    const struct routine *routine = call->routine;
    int index = 0;

    if (!following())
        return;
    call->message = secrets_in(env, locate(env, call, &routine->message));
    if (!clears(routine) || routine->on_entry)
        return;
    struct buffer output = routine->output;
    bool guessed = output.size.indirect || output.size.from == FROM_RESULT;
    if (guessed) {
        uint64_t now = locate(env, call, &output).size;
        output.size = (struct value){.from = FROM_NOTHING, .plus = MAX(now, GUESSED_SIZE)};
    }
    struct span span = locate(env, call, &output);
    for_each_part(part, env, span)
    {
        note_older(call, part);
        if (!guessed)
            list_unfinished(call, part, &index);
    }
}

void follow_end_call(struct call *call)
{
    if (!call)
        return;
    for (int i = 0; i < call->listed; i++) {
        if (follow_cells.area->unfinished[i].call == (uintptr_t)call) {
            follow_cells.area->unfinished[i].size = 0;
            qatomic_store_release(&follow_cells.area->unfinished[i].call, 0);
        }
    }
    if (call->older)
        g_array_unref(call->older);
    g_free(call);
}

/* Clears a mark, and says whether there was one. */
static bool take_off(uint8_t *mark, uint8_t *met)
{
    uint8_t taken = *mark;

    *met |= taken;
    *mark = 0;
    return taken;
}

/* Whether a byte is as it was at the call. `next` moves through the runs, which are in order. */
static bool is_older(const struct call *call, uint64_t address, uint64_t cell, unsigned *next)
{
    for (; call->older && *next < call->older->len; ++*next) {
        const struct run *run = &g_array_index(call->older, struct run, *next);
        if (address < run->span.address + run->span.size)
            return address >= run->span.address && follow_cells.writers[cell] == run->writer;
    }
    return false;
}

static size_t act_on_memory(CPUX86State *env, const struct call *call, uint8_t *met)
{
    const struct routine *routine = call->routine;
    struct arrival by = {env, call->site, ENTRY_ROUTINE};
    struct span span = locate(env, call, &routine->output);
    size_t changed = 0;
    unsigned next = 0;

    /* A secret that was encrypted under no secret key is still there for the taking. */
    bool kept = call->message && !(secrets_in(env, span) & ~call->message);
    for_each_part(part, env, span)
    {
        uint8_t *marks = follow_cells.marks + part.cell;
        for (size_t i = 0; !kept && may_be_marked(part) && i < part.size; i++)
            if (marks[i] && !is_older(call, part.address + i, part.cell + i, &next))
                changed += take_off(&marks[i], met);
        if (routine->action == ACTION_MARK)
            follow_enter(&by, part.cell, part.size, routine->mark);
    }
    follow_search(&by, span.address, span.size);
    return routine->action == ACTION_MARK ? span.size : changed;
}

static size_t act_on_result(CPUX86State *env, const struct routine *routine, uint8_t *met)
{
    uint8_t *marks = marks_of(&env->regs[R_EAX]);
    size_t changed = 0, size = MIN((uint64_t)routine->output.size.plus, 8);

    for (int i = 0; i < 8; i++)
        changed += take_off(&marks[i], met);
    if (routine->action != ACTION_MARK)
        return changed;
    follow_activate();
    qatomic_or(&follow_shared->entered, routine->mark);
    memset(marks, routine->mark, size);
    return size;
}

void follow_act(CPUX86State *env, const struct call *call)
{
    struct routine *routine = call->routine;
    uint8_t met = 0;

    qatomic_inc(&routine->calls);
    if (routine->action == ACTION_STOP) {
        follow_stop(routine - follow_shared->routines);
        return;
    }
    size_t size = routine->output.pointer.given ? act_on_memory(env, call, &met)
                                                : act_on_result(env, routine, &met);
    qatomic_add(&routine->bytes, size);
    qatomic_or(&routine->met, routine->action == ACTION_MARK && size ? routine->mark : met);
}

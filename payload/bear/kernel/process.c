#include "payload/bear/kernel/process.h"

#include "firmware/arm/uart.h"
#include "firmware/lib/string.h"
#include "payload/bear/kernel/context.h"
#include "payload/bear/kernel/dram.h"
#include "payload/bear/kernel/image.h"
#include "payload/bear/kernel/pager.h"

struct process processes[MAX_PROCESSES];
static int last_pid;

static struct process *entry_with(int pid)
{
    for_each_process(process)
        if (process->pid == pid)
            return process;
    return NULL;
}

struct process *process_find(int pid)
{
    return pid ? entry_with(pid) : NULL;
}

static const struct space *overlapping(unsigned first, unsigned count)
{
    for_each_process(process) {
        const struct space *other = &process->space;
        if (process->pid && first < other->first_slot + other->slot_count &&
            other->first_slot < first + count)
            return other;
    }
    return NULL;
}

/* A process gets all its slots at the start, so that no eviction can ever lack one. */
static bool reserve_slots(struct space *space)
{
    unsigned first = 0;
    for (const struct space *other; (other = overlapping(first, space->slot_count));)
        first = other->first_slot + other->slot_count;
    space->first_slot = first;
    return first + space->slot_count <= SLOT_COUNT;
}

int process_spawn(const char *command, int parent)
{
    struct process *process = entry_with(0);
    if (!process || last_pid == INT32_MAX)
        return ERROR_TOO_MANY;
    *process = (struct process){.parent = parent};
    for (unsigned i = 0; command[i] && command[i] != ' '; i++) {
        if (i == NAME_SIZE - 1)
            return ERROR_NO_PROGRAM;
        process->name[i] = command[i];
    }

    struct image image;
    struct space *space = &process->space;
    int error = image_open(&image, process->name);
    if (error)
        return error;
    if (!space_plan(space, &image.header.layout))
        return ERROR_DAMAGED;
    if (!reserve_slots(space))
        return ERROR_NO_MEMORY;

    error = image_load(&image, space);
    if (!error && !context_create(space, image.header.entry, command))
        error = ERROR_NO_MEMORY;
    if (error) {
        pager_release(space);
        return error;
    }
    return process->pid = ++last_pid;
}

void process_end(struct process *process, int status)
{
    if (process->space.failure)
        uart_print("[%d %s: stopped: %s]\n", process->pid, process->name, process->space.failure);
    else
        uart_print("[%d %s: exit %d]\n", process->pid, process->name, status);
    pager_release(&process->space);
    wipe(process, sizeof(*process));
    process_wake(process);
    process_wake(&process->mailbox);
}

void process_wake(const void *awaited)
{
    for_each_process(process)
        if (process->awaited == awaited)
            process->awaited = NULL;
}

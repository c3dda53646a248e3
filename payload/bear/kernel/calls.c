#include "payload/bear/kernel/calls.h"

#include "firmware/arm/timer.h"
#include "firmware/arm/uart.h"
#include "firmware/lib/string.h"
#include "payload/bear/kernel/blocks.h"
#include "payload/bear/kernel/dram.h"
#include "payload/bear/kernel/image.h"
#include "payload/bear/kernel/pager.h"
#include "payload/bear/kernel/scheduler.h"
#include "payload/bear/kernel/terminal.h"

/* After a failed copy the process ends, so it never sees the call's result. */
static bool take(uint32_t address, void *to, size_t size)
{
    return space_read(&current->space, address, to, size);
}

static bool give(uint32_t address, const void *from, size_t size)
{
    return space_write(&current->space, address, from, size);
}

static int await(const void *event)
{
    current->awaited = event;
    return 0;
}

static int write(uint32_t address, uint32_t size)
{
    char text[LINE_SIZE];
    if (size > sizeof(text))
        size = sizeof(text);
    if (take(address, text, size))
        for (unsigned i = 0; i < size; i++)
            uart_put(text[i]);
    return size;
}

static int read_line(uint32_t address)
{
    if (!terminal.complete)
        return await(&terminal);
    int result = ERROR_TOO_LONG;
    if (terminal.length < LINE_SIZE) {
        terminal.line[terminal.length] = 0;
        give(address, terminal.line, terminal.length + 1);
        result = terminal.length;
    }
    terminal_next_line();
    return result;
}

static int spawn(uint32_t address, uint32_t length)
{
    char command[LINE_SIZE];
    if (length >= sizeof(command))
        return ERROR_TOO_LONG;
    command[length] = 0;
    return take(address, command, length) ? process_spawn(command, current->pid) : 0;
}

static int wait(int pid)
{
    struct process *other = process_find(pid);
    if (other == current)
        return ERROR_INVALID;
    return other ? await(other) : 0;
}

static int kill(int pid)
{
    struct process *other = process_find(pid);
    if (!other)
        return ERROR_NO_PROCESS;
    if (other->parent != current->pid && current->parent != KERNEL_PID)
        return ERROR_NOT_YOURS;
    other->space.failure = "killed";
    process_end(other, 0);
    return 0;
}

static int send(int pid, uint32_t address, uint32_t size)
{
    struct process *other = process_find(pid);
    if (!other)
        return ERROR_NO_PROCESS;
    if (other == current)
        return ERROR_INVALID;
    if (size > MESSAGE_SIZE)
        return ERROR_TOO_LONG;
    struct mailbox *mailbox = &other->mailbox;
    if (mailbox->sender)
        return await(mailbox);
    if (take(address, mailbox->bytes, size)) {
        mailbox->sender = current->pid;
        mailbox->size = size;
        process_wake(mailbox);
    }
    return 0;
}

static int receive(uint32_t address, uint32_t room, uint32_t sender_address)
{
    struct mailbox *mailbox = &current->mailbox;
    if (!mailbox->sender)
        return await(mailbox);
    uint32_t size = mailbox->size;
    give(address, mailbox->bytes, size < room ? size : room);
    if (sender_address)
        give(sender_address, &mailbox->sender, sizeof(mailbox->sender));
    wipe(mailbox, sizeof(*mailbox));
    process_wake(mailbox);
    return size;
}

static int read_block(uint32_t index, uint32_t address)
{
    uint32_t block[BLOCK_SIZE / 4];
    if (!blocks_read(current, index, block))
        return ERROR_INVALID;
    give(address, block, sizeof(block));
    return 0;
}

static int write_block(uint32_t index, uint32_t address)
{
    uint32_t block[BLOCK_SIZE / 4];
    bool done = take(address, block, sizeof(block)) && blocks_write(current, index, block);
    return done ? 0 : ERROR_INVALID;
}

static int read_cycles(uint32_t address)
{
    uint64_t now = cycles();
    give(address, &now, sizeof(now));
    return 0;
}

static int process_info(uint32_t index, uint32_t address)
{
    if (index >= MAX_PROCESSES)
        return ERROR_INVALID;
    const struct process *other = &processes[index];
    if (!other->pid)
        return ERROR_NO_PROCESS;
    const struct space *space = &other->space;
    struct process_info info = {
        .pid = other->pid,
        .mode = space->layout.mode,
        .waiting = other->awaited != NULL,
        .pages = space->slot_count,
        .on_chip = pager_frames_of(space),
        .decrypted = space->decrypted,
        .encrypted = space->encrypted,
        .home = physical_address(DRAM->sealed[space->first_slot]),
    };
    memcpy(info.name, other->name, NAME_SIZE);
    give(address, &info, sizeof(info));
    return 0;
}

static int program_name(uint32_t index, uint32_t address)
{
    char name[NAME_SIZE];
    if (!image_name(index, name))
        return ERROR_NO_PROGRAM;
    give(address, name, sizeof(name));
    return 0;
}

static int dispatch(uint32_t call, uint32_t a, uint32_t b, uint32_t c)
{
    switch (call) {
    case CALL_EXIT:
        process_end(current, a);
        return 0;
    case CALL_YIELD:
        scheduler_end_turn();
        return 0;
    case CALL_SELF:
        return current->pid;
    case CALL_WRITE:
        return write(a, b);
    case CALL_READ_LINE:
        return read_line(a);
    case CALL_SPAWN:
        return spawn(a, b);
    case CALL_WAIT:
        return wait(a);
    case CALL_KILL:
        return kill(a);
    case CALL_SEND:
        return send(a, b, c);
    case CALL_RECEIVE:
        return receive(a, b, c);
    case CALL_GROW:
        return space_grow(&current->space, a);
    case CALL_READ_BLOCK:
        return read_block(a, b);
    case CALL_WRITE_BLOCK:
        return write_block(a, b);
    case CALL_CYCLES:
        return read_cycles(a);
    case CALL_PROCESS_INFO:
        return process_info(a, b);
    case CALL_PROGRAM_NAME:
        return program_name(a, b);
    default:
        return ERROR_INVALID;
    }
}

void system_call(struct trap_frame *frame)
{
    int result = dispatch(frame->r[0], frame->r[1], frame->r[2], frame->r[3]);
    if (current->awaited)
        frame->pc -= frame->psr & PSR_THUMB ? 2 : 4;
    else
        frame->r[0] = result;
}

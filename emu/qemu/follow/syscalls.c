/* What a single program's system calls do to its marks. */
#include "program.h"

#include "exec/page-protection.h"
#include "user/page-protection.h"
#include <sys/socket.h>
#include <sys/syscall.h> /* The host's numbers are the guest's. */
#include <sys/uio.h>

/* Longer files are not searched when they are mapped, since that would read all of them. */
#define MAX_MAPPED (1 << 20)

/* Marked bytes that a call is allowed to overwrite, as they were before it. QEMU does not say how
 * many of them a call wrote, and those that it did not must keep their marks.
 */
struct exposed {
    uint64_t address, size;
    struct exposed *next;
    uint8_t bytes[];
};
static __thread struct exposed *exposed;

void follow_kernel_may_write(uint64_t address, uint64_t size)
{
    for (uint64_t end = following() ? address + size : 0, step; address < end; address += step) {
        step = within_page(address, end - address);
        if (!follow_cells.page_flags[address / PAGE] ||
            !fold_bytes(follow_cells.marks + address, step))
            continue;
        struct exposed *part = g_malloc(sizeof(*part) + step);
        *part = (struct exposed){address, step, exposed};
        memcpy(part->bytes, (void *)address, step);
        exposed = part;
    }
}

static void settle(bool compare)
{
    for (struct exposed *part; (part = exposed); g_free(part)) {
        const uint8_t *now = (const uint8_t *)part->address;
        bool readable = compare && page_get_flags(part->address) & PAGE_READ;
        for (size_t i = 0; readable && i < part->size; i++)
            if (now[i] != part->bytes[i])
                follow_cells.marks[part->address + i] = 0;
        exposed = part->next;
    }
}

void follow_settle_writes(void)
{
    settle(true);
}

/* The mark for all that comes from this file, or 0. */
static uint8_t mark_of_file(int file)
{
    struct stat status;

    if (!follow_shared->source_count || fstat(file, &status))
        return 0;
    for (uint32_t i = 0; i < follow_shared->source_count; i++)
        if (follow_shared->sources[i].device == status.st_dev &&
            follow_shared->sources[i].inode == status.st_ino)
            return follow_shared->sources[i].mark;
    return 0;
}

/* With `before`, the bytes just before are searched too: a value may come in several pieces. */
static void arrived(CPUX86State *env, int file, uint64_t address, uint64_t size, bool before)
{
    struct arrival by = follow_arrival(env);
    uint8_t mark = mark_of_file(file);
    unsigned overlap = before && page_get_flags(address - 7) & PAGE_READ ? 7 : 0;

    follow_clear_cells(address, size);
    if (mark)
        follow_enter(&by, address, size, mark);
    follow_search(&by, address - overlap, size + overlap);
}

static void moved_data(CPUX86State *env, bool in, int file, const struct iovec *parts,
                       uint64_t count, uint64_t total)
{
    for (uint64_t i = 0; i < count && total; i++) {
        uint64_t address = (uintptr_t)parts[i].iov_base, size = MIN(total, parts[i].iov_len);
        if (in && size)
            arrived(env, file, address, size, true);
        else if (following())
            follow_remember(address, parts[i].iov_base, size);
        total -= size;
    }
}

static void mapped(CPUX86State *env, const uint64_t *arguments, uint64_t address)
{
    uint64_t size = arguments[1], offset = arguments[5];
    struct stat status;

    follow_clear_cells(address, ROUND_UP(size, PAGE));
    if (!(arguments[3] & MAP_ANONYMOUS) && arguments[2] & PROT_READ &&
        !fstat(arguments[4], &status) && offset < status.st_size && status.st_size <= MAX_MAPPED)
        arrived(env, arguments[4], address, MIN(size, status.st_size - offset), false);
}

static void remapped(uint64_t from, uint64_t old_size, uint64_t to, uint64_t new_size)
{
    uint64_t kept = MIN(old_size, new_size), moved = from == to ? 0 : kept;

    follow_clear_cells(to + kept - moved, new_size - kept + moved);
    for (uint64_t at = 0; at < moved; at += PAGE) {
        if (!follow_cells.page_flags[(from + at) / PAGE])
            continue;
        follow_note_writer(to + at, 1, 0);
        memcpy(follow_cells.marks + to + at, follow_cells.marks + from + at, PAGE);
        memcpy(follow_cells.writers + to + at, follow_cells.writers + from + at, 4 * PAGE);
    }
    follow_clear_cells(from + kept - moved, old_size - kept + moved);
}

/* MADV_DONTNEED leaves shared pages as they are. */
static void dropped(uint64_t address, uint64_t size)
{
    for (uint64_t at = address; at < address + size; at += PAGE) {
        static const uint8_t zeros[PAGE];
        if (follow_cells.page_flags[at / PAGE] &&
            (!(page_get_flags(at) & PAGE_READ) || !memcmp((void *)at, zeros, PAGE)))
            follow_clear_cells(at, PAGE);
    }
}

static void changed_memory(CPUX86State *env, int number, const uint64_t *arguments, uint64_t result)
{
    static uint64_t heap_end;

    switch (number) {
    case SYS_mmap:
        mapped(env, arguments, result);
        break;
    case SYS_munmap:
        follow_clear_cells(arguments[0], ROUND_UP(arguments[1], PAGE));
        break;
    case SYS_mremap:
        remapped(arguments[0], ROUND_UP(arguments[1], PAGE), result, ROUND_UP(arguments[2], PAGE));
        break;
    case SYS_madvise:
        if (arguments[2] == MADV_DONTNEED)
            dropped(arguments[0], arguments[1]);
        break;
    case SYS_brk:
        result = ROUND_UP(result, PAGE);
        if (result < heap_end)
            follow_clear_cells(result, heap_end - result);
        heap_end = result;
        break;
    case SYS_getrandom:
        follow_clear_cells(arguments[0], result);
        break;
    case SYS_clone:
    case SYS_fork:
    case SYS_vfork:
        if (!result)
            follow_publish(env);
        break;
    }
}

/* QEMU frees a thread's registers before the harness sees it end. */
void follow_syscall_starts(CPUState *cpu, int number)
{
    static __thread X86CPU last;

    if (follow_shared && number == SYS_exit) {
        last = *X86_CPU(cpu);
        follow_publish(&last.env);
    }
}

void follow_syscall_ended(CPUState *cpu, int number, const uint64_t *arguments, int64_t result)
{
    CPUX86State *env = cpu_env(cpu);
    const struct iovec buffer = {(void *)arguments[1], arguments[2]};
    const struct msghdr *message = (void *)arguments[1];
    bool in = false;

    if (!follow_shared)
        return;
    if (number != SYS_rt_sigreturn)
        state_of(env)->marks.regs[R_EAX] = 0;
    /* Of a plain read we know just what it wrote, whatever other threads did meanwhile. */
    settle(number != SYS_read && number != SYS_pread64);
    switch (result < 0 ? -1 : number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom:
        in = true;
        /* fall through */
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto:
        moved_data(env, in, arguments[0], &buffer, 1, result);
        break;
    case SYS_readv:
    case SYS_preadv:
        in = true;
        /* fall through */
    case SYS_writev:
    case SYS_pwritev:
        moved_data(env, in, arguments[0], (void *)arguments[1], arguments[2], result);
        break;
    case SYS_recvmsg:
    case SYS_sendmsg:
        moved_data(env, number == SYS_recvmsg, arguments[0], message->msg_iov, message->msg_iovlen,
                   result);
        break;
    case -1:
        break;
    default:
        changed_memory(env, number, arguments, result);
    }
}

#include "payload/hypercrypt/paging/window.h"

#include "firmware/cpu/cache.h"
#include "firmware/lib/string.h"
#include "payload/hypercrypt/boot.h"
#include "payload/hypercrypt/devices/proxy.h"
#include "payload/hypercrypt/paging/memory.h"
#include "payload/hypercrypt/paging/policy.h"
#include "payload/hypercrypt/svm/cores.h"

/*
 * One instruction can need about 30 pages at once: its code and two operands, each across a page
 * boundary and each behind four levels of tables. An interrupt adds its tables, stack and handler.
 */
#define PAGES_PER_CORE 64

/* Stopping another core is dear, so each time makes room for this share of the window. */
#define BATCHES 32

/* Code is rarely a secret, and is most of what a guest needs on waking, so it drains later. */
#define CODE_PATIENCE 10

static struct frame {
    uint64_t *entry; /* NULL while the frame is free */
    uint64_t address;
    uint64_t last_use; /* the time of the drain that last found it used */
    bool dirty, fetched;
    bool used_for_policy, used_for_drain; /* each takes its own copy of the accessed bit */
} * frames;

static uint32_t *free_frames, free_count;
static struct policy *policy;
static struct status *const status = &hypercrypt_status;

/* Without encryption a page stays where it is. */
static void *contents(uint32_t number)
{
    return (void *)(boot.options.encrypt ? status->window.base + (uint64_t)number * PAGE_SIZE
                                         : frames[number].address);
}

static void collect_accessed_bit(struct frame *frame)
{
    if (*(volatile uint64_t *)frame->entry & PTE_ACCESSED) {
        __atomic_fetch_and(frame->entry, ~(uint64_t)PTE_ACCESSED, __ATOMIC_SEQ_CST);
        frame->used_for_policy = frame->used_for_drain = true;
    }
}

static bool was_used(uint32_t number)
{
    collect_accessed_bit(&frames[number]);
    bool used = frames[number].used_for_policy;
    frames[number].used_for_policy = false;
    return used;
}

static enum page_state state_of(uint32_t page)
{
    uint64_t *entry = memory_entry((uint64_t)page * PAGE_SIZE);

    if (!entry || *entry & PTE_PRESENT)
        return PAGE_UNAVAILABLE;
    return *entry & PTE_PRIVATE ? PAGE_PRIVATE : PAGE_PUBLIC;
}

void window_prepare(void)
{
    const struct options *options = &boot.options;
    uint32_t least = PAGES_PER_CORE * (core_count + 1);

    if (!options->window && !options->encrypt)
        return;
    if (options->window < least)
        refuse("the window is too small to make progress; these cores need # pages", least);
    if (options->encrypt) {
        uint64_t size = (uint64_t)options->window * PAGE_SIZE;
        status->window = (struct span){(uintptr_t)memory_take(size), size};
    }
    frames = memory_take(options->window * sizeof *frames);
    free_frames = memory_take(options->window * sizeof *free_frames);
    for (; free_count < options->window; free_count++)
        free_frames[free_count] = options->window - 1 - free_count;
    policy = memory_take(policy_size(options->window, memory_pages()));
    policy_start(policy, options->policy, options->window, memory_pages(), was_used, state_of);
    status->trace.base = (uintptr_t)memory_take(options->trace * sizeof(uint32_t));
}

static bool is_zeros(const uint64_t *page)
{
    for (const uint64_t *end = page + PAGE_SIZE / sizeof *page; page < end; page += 8)
        if (page[0] | page[1] | page[2] | page[3] | page[4] | page[5] | page[6] | page[7])
            return false;
    return true;
}

void window_preload(uint64_t address, const void *from, size_t size, bool public)
{
    for (uint64_t end = address + size; address < end; address += PAGE_SIZE, from += PAGE_SIZE) {
        uint64_t *entry = memory_entry(address);
        if (!entry)
            refuse("Linux needs RAM at # MiB, where the guest has none", address >> 20);
        if (is_zeros(from))
            continue;
        if (boot.options.encrypt)
            cipher_encrypt(address, from, (void *)address);
        else
            memory_copy((void *)address, from, PAGE_SIZE);
        *entry |= PTE_SEALED | (public && end - address >= PAGE_SIZE ? 0 : PTE_PRIVATE);
    }
}

void window_clear_rest(void)
{
    for (uint64_t address = 0, end = memory_pages() * PAGE_SIZE; address < end;
         address += PAGE_SIZE) {
        uint64_t *entry = memory_entry(address);
        if (entry && !(*entry & PTE_SEALED) && !is_zeros((void *)address))
            wipe((void *)address, PAGE_SIZE);
    }
    flush_caches(); /* also for the pages that were encrypted in place */
}

/* Leaving takes two steps, with a flush between them. This one cuts the guest off. */
static void unmap(uint32_t number)
{
    struct frame *frame = &frames[number];
    uint64_t ours = *frame->entry & (PTE_RAM | PTE_SEALED | PTE_PRIVATE);

    frame->dirty = __atomic_exchange_n(frame->entry, ours, __ATOMIC_SEQ_CST) & PTE_DIRTY;
    free_frames[free_count++] = number;
}

/* A frame is wiped even if it is refilled at once, or DRAM would keep the page that has left. */
static void seal(uint32_t number)
{
    struct frame *frame = &frames[number];

    if (frame->dirty)
        *frame->entry |= PTE_PRIVATE;
    if (frame->dirty && boot.options.encrypt) {
        cipher_encrypt(frame->address, contents(number), (void *)frame->address);
        *frame->entry |= PTE_SEALED;
        status->encrypted++;
    }
    if (boot.options.encrypt)
        wipe_and_flush(contents(number), PAGE_SIZE);
    frame->entry = NULL;
}

/* Finishes with the frames that were unmapped since `free_count` was `first`. */
static void put_out(uint32_t first)
{
    cores_flush();
    for (uint32_t i = first; i < free_count; i++)
        seal(free_frames[i]);
}

static void record(uint32_t reference)
{
    if (status->faults++ < boot.options.trace) {
        *(uint32_t *)(status->trace.base + status->trace.size) = reference;
        status->trace.size += sizeof reference;
    }
}

static void fill(uint32_t number, uint32_t reference)
{
    uint64_t address = (uint64_t)(reference & REFERENCE_PAGE) * PAGE_SIZE;
    uint64_t *entry = memory_entry(address);
    bool guess = reference & REFERENCE_GUESS;

    frames[number] =
        (struct frame){.entry = entry, .address = address, .fetched = reference & REFERENCE_FETCH};
    status->read_ahead += guess;
    if (*entry & PTE_SEALED && boot.options.encrypt) {
        cipher_decrypt(address, (void *)address, contents(number));
        status->decrypted++;
    }
    policy_admit(policy, number, reference);
    __atomic_fetch_or(entry, (uintptr_t)contents(number) | PTE_OPEN | (guess ? 0 : PTE_ACCESSED),
                      __ATOMIC_SEQ_CST);
}

static void bring_in(uint32_t reference)
{
    uint32_t plan[POLICY_MOST_PAGES];

    status->resident += !status->resident; /* it is never 0 while a frame holds anything */
    record(plan[0] = reference);
    uint32_t count = policy_plan(policy, plan), first = free_count;
    if (free_count < count) {
        uint32_t batch = cores_in_guest() ? boot.options.window / BATCHES : 0;
        while (free_count < count || free_count < batch)
            unmap(policy_evict(policy));
        put_out(first);
    }
    for (uint32_t i = 0; i < count; i++)
        fill(free_frames[--free_count], plan[i]);
    status->resident = boot.options.window - free_count;
}

static uint64_t *present_entry(uint64_t address, bool fetch)
{
    uint64_t *entry = memory_entry(address);

    if (entry && !(*entry & PTE_PRESENT)) /* another core may have been first */
        bring_in(address / PAGE_SIZE | (fetch ? REFERENCE_FETCH : 0) |
                 (*entry & PTE_PRIVATE ? 0 : REFERENCE_PUBLIC));
    return entry;
}

bool window_fault(uint64_t address, bool fetch)
{
    return present_entry(address, fetch);
}

static bool transfer(uint64_t address, uint8_t *buffer, size_t size, bool write)
{
    while (size) {
        uint64_t *entry = present_entry(address, false);
        if (!entry)
            return false;
        size_t offset = address % PAGE_SIZE;
        size_t piece = size < PAGE_SIZE - offset ? size : PAGE_SIZE - offset;
        uint64_t marks = PTE_ACCESSED | (write ? PTE_DIRTY : 0);
        uint8_t *page =
            (uint8_t *)(__atomic_or_fetch(entry, marks, __ATOMIC_SEQ_CST) & PTE_ADDRESS);
        uint8_t *to = write ? page + offset : buffer, *from = write ? buffer : page + offset;
        if (piece == sizeof(uint16_t)) /* a ring's index, which another core must see whole */
            *(volatile uint16_t *)to = *(volatile uint16_t *)from;
        else
            memory_copy(to, from, piece);
        address += piece, buffer += piece, size -= piece;
    }
    return true;
}

bool window_read(uint64_t address, void *to, size_t size)
{
    return transfer(address, to, size, false);
}

bool window_write(uint64_t address, const void *from, size_t size)
{
    return transfer(address, (uint8_t *)from, size, true);
}

/* A page that was read ahead and not used has no last use, and so leaves at once. */
static bool is_due(struct frame *frame, uint64_t now, uint64_t patience)
{
    bool code = frame->fetched && !(*(volatile uint64_t *)frame->entry & PTE_DIRTY);

    collect_accessed_bit(frame);
    if (frame->used_for_drain)
        frame->last_use = now;
    frame->used_for_drain = false;
    return !frame->last_use || frame->last_use + patience * (code ? CODE_PATIENCE : 1) <= now;
}

void window_drain(uint64_t now, uint64_t patience)
{
    static uint64_t forgotten;
    uint32_t first = free_count;

    for (uint32_t number = 0; number < boot.options.window; number++)
        if (frames[number].entry && is_due(&frames[number], now, patience)) {
            policy_forget(policy, number);
            unmap(number);
            status->drained++;
        }
    put_out(first);
    status->resident = boot.options.window - free_count;
    if (forgotten + patience <= now) { /* so that nothing that has drained is read ahead again */
        policy_drain(policy);
        forgotten = now;
    }
    status->drains++;
}

void window_abandon(void)
{
    for (uint32_t number = 0; frames && number < boot.options.window; number++)
        if (frames[number].entry)
            *frames[number].entry = PTE_RAM;
    cores_flush();
    wipe_and_flush((void *)status->window.base, status->window.size);
    cipher_abandon();
    proxy_stop();
    status->resident = 0;
}

/* Counts the faults that a sequence of references costs, on the host. Not for several threads. */
#include <stdlib.h>

#include "payload/hypercrypt/paging/policy.h"

#define NO_MEMORY       (-1)
#define PAGE(reference) ((reference)&REFERENCE_PAGE)

static struct frame {
    uint32_t page;
    bool accessed;
} * frames;

static struct page {
    uint32_t place; /* its frame, plus one */
    bool private;
} * pages;

static bool was_used(uint32_t frame)
{
    bool used = frames[frame].accessed;

    frames[frame].accessed = false;
    return used;
}

static enum page_state state_of(uint32_t page)
{
    return pages[page].place ? PAGE_UNAVAILABLE : pages[page].private ? PAGE_PRIVATE : PAGE_PUBLIC;
}

/*
 * A page's next reference tells whether it is private until then. Gives that for each reference,
 * and leaves `pages` as it is before the first. One that never comes back may be a wasted guess.
 */
static bool *find_private(const uint32_t *trace, size_t length)
{
    bool *private_after = calloc(length + 1, sizeof *private_after);

    for (size_t i = length; private_after && i--;) {
        bool *private = &pages[PAGE(trace[i])].private;
        private_after[i] = *private || !(trace[i] & REFERENCE_PUBLIC);
        *private = !(trace[i] & REFERENCE_PUBLIC);
    }
    return private_after;
}

/* Under one of the hypervisor's policies. Every page number is below `page_count`. */
int64_t replay_policy(const uint32_t *trace, size_t length, uint32_t page_count, uint32_t window,
                      enum policy_kind kind, uint64_t *read_ahead)
{
    struct policy *policy = calloc(1, policy_size(window, page_count));
    bool *private_after = NULL;
    uint32_t filled = 0, plan[POLICY_MOST_PAGES], places[POLICY_MOST_PAGES];
    int64_t faults = NO_MEMORY;

    frames = calloc(window, sizeof *frames);
    pages = calloc(page_count, sizeof *pages);
    if (!policy || !frames || !pages || !(private_after = find_private(trace, length)))
        goto done;
    policy_start(policy, kind, window, page_count, was_used, state_of);
    faults = *read_ahead = 0;
    for (size_t i = 0; i < length; i++) {
        struct page *page = &pages[PAGE(trace[i])];
        if (!page->place) {
            plan[0] = trace[i] & ~REFERENCE_GUESS;
            uint32_t count = policy_plan(policy, plan);
            for (uint32_t n = 0; n < count; n++)
                if (filled < window)
                    places[n] = filled++;
                else
                    pages[frames[places[n] = policy_evict(policy)].page].place = 0;
            for (uint32_t n = 0; n < count; n++) {
                frames[places[n]] = (struct frame){.page = PAGE(plan[n])};
                pages[PAGE(plan[n])].place = places[n] + 1;
                policy_admit(policy, places[n], plan[n]);
            }
            faults++;
            *read_ahead += count - 1;
        }
        frames[page->place - 1].accessed = true;
        page->private = private_after[i];
    }
done:
    free(policy);
    free(private_after);
    free(frames);
    free(pages);
    return faults;
}

/*
 * Under Belady's rule, which puts out the page that is next needed last. The window is the set of
 * its pages' next uses, as a bitmap over the trace; a page that is never needed again has no bit.
 */
int64_t replay_optimum(const uint32_t *trace, size_t length, uint32_t pages, uint32_t frames)
{
    size_t words = length / 64 + 1, top = 0, needed = 0;
    uint32_t *next = calloc(length + 1, sizeof *next), *seen = calloc(pages, sizeof *seen);
    uint64_t *window = calloc(words, sizeof *window);
    int64_t faults = NO_MEMORY;

    if (!next || !seen || !window)
        goto done;
    for (size_t i = length; i--;) {
        next[i] = seen[PAGE(trace[i])];
        seen[PAGE(trace[i])] = i;
    }
    faults = 0;
    for (size_t i = 0; i < length; i++) {
        if (window[i / 64] >> i % 64 & 1) {
            window[i / 64] ^= 1ull << i % 64;
            needed--;
        } else {
            faults++;
        }
        if (needed == frames) {
            while (!window[top])
                top--;
            window[top] ^= 1ull << (63 - __builtin_clzll(window[top]));
            needed--;
        }
        if (next[i]) {
            window[next[i] / 64] |= 1ull << next[i] % 64;
            top = next[i] / 64 > top ? next[i] / 64 : top;
            needed++;
        }
    }
done:
    free(next);
    free(seen);
    free(window);
    return faults;
}

/*
 * Two patterns are followed: a run of neighbouring pages, up or down, and a repeat of what the
 * guest did before, from a log of the pages that it needed. Time is counted in entries of that log.
 */
#include "payload/hypercrypt/paging/ahead.h"

/* In windows. No private page is read ahead once its last need has left the log. */
#define LOG_LENGTH 4

/* Chosen on traces of the benchmark's programs. */
#define RUN_PAUSE    32 /* the longest between two pages of a run */
#define SHORTEST_RUN 2
#define WITNESSES    8  /* the latest needs, which tell whether the guest is repeating itself */
#define NEAR         16 /* a witness agrees if it came this close to the page last time too */
#define QUORUM       2
#define PER_WITNESS  2 /* entries of the log to follow */

struct need {
    uint32_t reference;
    uint32_t before; /* when the page was last needed before this */
};

struct ahead {
    ahead_probe *state;
    uint32_t pages, length;
    uint32_t now, remembered;
    struct need log[]; /* a ring; then, for every page, when it was last needed */
};

struct guesses {
    uint32_t *list, count, most;
};

size_t ahead_size(uint32_t frames, uint64_t pages)
{
    return sizeof(struct ahead) + LOG_LENGTH * sizeof(struct need) * frames +
           pages * sizeof(uint32_t);
}

void ahead_start(struct ahead *ahead, uint32_t frames, uint32_t pages, ahead_probe *state)
{
    ahead->state = state;
    ahead->pages = pages;
    ahead->length = LOG_LENGTH * frames;
}

static uint32_t *last_need(const struct ahead *ahead, uint32_t page)
{
    return (uint32_t *)&ahead->log[ahead->length] + page;
}

static const struct need *need_at(const struct ahead *ahead, uint32_t time)
{
    return &ahead->log[time % ahead->length];
}

static uint32_t page_at(const struct ahead *ahead, uint32_t time)
{
    return need_at(ahead, time)->reference & REFERENCE_PAGE;
}

/* The time alone would not do, because it wraps round. */
static bool is_logged(const struct ahead *ahead, uint32_t page, uint32_t time)
{
    return ahead->now - time < ahead->remembered && page_at(ahead, time) == page;
}

void ahead_note(struct ahead *ahead, uint32_t reference)
{
    uint32_t *last = last_need(ahead, reference & REFERENCE_PAGE);

    ahead->log[++ahead->now % ahead->length] = (struct need){reference, *last};
    *last = ahead->now;
    ahead->remembered += ahead->remembered < ahead->length;
}

void ahead_forget(struct ahead *ahead)
{
    ahead->remembered = 0;
}

static void consider(const struct ahead *ahead, struct guesses *guesses, uint32_t page)
{
    if (page >= ahead->pages || guesses->count == guesses->most)
        return;
    uint32_t last = *last_need(ahead, page);
    bool logged = is_logged(ahead, page, last);
    enum page_state state = ahead->state(page);
    if (state == PAGE_UNAVAILABLE || (state == PAGE_PRIVATE && !logged) || last == ahead->now)
        return;
    for (uint32_t i = 0; i < guesses->count; i++)
        if ((guesses->list[i] & REFERENCE_PAGE) == page)
            return;
    uint32_t fetch = logged ? need_at(ahead, last)->reference & REFERENCE_FETCH : 0;
    guesses->list[guesses->count++] = page | fetch | REFERENCE_GUESS;
}

/* Goes on for as long again as the run has been so far. */
static void follow_run(const struct ahead *ahead, struct guesses *guesses, int step)
{
    uint32_t page = page_at(ahead, ahead->now), run = 0, time = ahead->now;

    for (uint32_t behind = page - step; run < guesses->most && behind < ahead->pages;
         behind -= step, run++) {
        uint32_t last = *last_need(ahead, behind);
        if (!last || time - last > RUN_PAUSE)
            break;
        time = last;
    }
    if (run >= SHORTEST_RUN)
        while (run--)
            consider(ahead, guesses, page += step);
}

static void follow_log(const struct ahead *ahead, struct guesses *guesses)
{
    uint32_t then = need_at(ahead, ahead->now)->before, agreeing = 0;

    if (!is_logged(ahead, page_at(ahead, ahead->now), then))
        return;
    for (uint32_t back = 1; back <= WITNESSES; back++)
        agreeing += then - need_at(ahead, ahead->now - back)->before + NEAR < 2 * NEAR;
    if (agreeing >= QUORUM)
        for (uint32_t left = agreeing * PER_WITNESS; left && ++then != ahead->now; left--)
            consider(ahead, guesses, page_at(ahead, then));
}

uint32_t ahead_guess(const struct ahead *ahead, uint32_t *list, uint32_t most)
{
    struct guesses guesses = {list, 0, most};

    follow_run(ahead, &guesses, 1);
    follow_run(ahead, &guesses, -1);
    follow_log(ahead, &guesses);
    return guesses.count;
}

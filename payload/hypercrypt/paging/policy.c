/*
 * FIFO and second chance keep every frame in one queue.
 *
 * `reuse` guesses when each page will next be needed, from the gaps between its uses so far, which
 * it remembers after the page has left. A new page first waits in the queue. The oldest there then
 * competes with a sample of the settled pages, and the one that is needed last leaves. So a loop
 * that is larger than the window keeps a part of itself, and a stream displaces nothing.
 *
 * `reuse` also reads ahead. Such a page stays apart as a guess, and is new once the guest uses it.
 *
 * Time is counted in new pages.
 */
#include "payload/hypercrypt/paging/policy.h"

/* No policy takes the newest pages, or an instruction could lose one of them for ever. */
#define NEWEST 32

#define SAMPLE      16                /* settled pages that compete at each eviction */
#define LONGEST_GAP 4                 /* windows */
#define FIRST_GAP   (LONGEST_GAP + 1) /* for a page that has been seen once */
#define NEAR_MISS   64                /* a return within this part of a window resizes the queue */

#define WEIGH(value, weight) ((uint64_t)(value) * (weight) / 16)

/* Weights, in sixteenths, chosen on traces of the benchmark's programs. */
#define FIRST_QUEUE   2 /* of the window, beside the newest */
#define LONGEST_QUEUE 12
#define QUEUE_SLACK   1  /* more, while a batch of frames is refilled */
#define LONGER_GAP    1  /* how far a longer gap moves the usual one; a shorter one replaces it */
#define OVERDUE       14 /* of the time since a page's last use */
#define DUE           8  /* of the same, taken off the gap */
#define CHALLENGER    20 /* so that in a loop, the settled pages stay */
#define CODE          3  /* code tends to stay, because it is rarely a secret */

/* The same, of the window. An unused guess leaves when there are more, or after this time. */
#define MOST_GUESSED 1
#define GUESS_LIFE   4

enum place {
    FREE,
    QUEUED,
    SETTLED,
    GUESSED,
    PLACES
};

struct history {
    uint32_t last_use;
    uint32_t gap; /* the usual one; 0 before the first use */
    uint32_t departure : 30, left_from : 2;
};

struct frame {
    uint32_t next, previous; /* in the queue */
    uint32_t reference;
    enum place place;
    struct history page; /* kept here while it is in, so that a sample reads only the frames */
};

struct policy {
    enum policy_kind kind;
    policy_probe *used;
    uint32_t size, now, hand;
    uint32_t count[PLACES], queue_goal;
    struct ahead *ahead;
    uint32_t departures[PLACES];
    uint32_t newest[NEWEST];
    struct frame frames[]; /* then the queues' heads, every page's history, and `ahead` */
};

static size_t own_size(uint32_t frames, uint64_t pages)
{
    size_t size = sizeof(struct policy) + (frames + PLACES) * sizeof(struct frame) +
                  pages * sizeof(struct history);

    return size + -size % _Alignof(struct policy);
}

size_t policy_size(uint32_t frames, uint64_t pages)
{
    return own_size(frames, pages) + ahead_size(frames, pages);
}

void policy_start(struct policy *policy, enum policy_kind kind, uint32_t frames, uint32_t pages,
                  policy_probe *used, ahead_probe *state)
{
    policy->kind = kind;
    policy->used = used;
    policy->size = frames;
    policy->queue_goal = NEWEST + WEIGH(frames, FIRST_QUEUE);
    for (uint32_t head = frames; head < frames + PLACES; head++)
        policy->frames[head] = (struct frame){.next = head, .previous = head};
    policy->ahead = (void *)policy + own_size(frames, pages);
    ahead_start(policy->ahead, frames, pages, state);
}

static struct history *stored_history(struct policy *policy, uint32_t frame)
{
    struct history *all = (struct history *)&policy->frames[policy->size + PLACES];

    return &all[policy->frames[frame].reference & REFERENCE_PAGE];
}

static uint32_t oldest(const struct policy *policy, enum place place)
{
    return policy->frames[policy->size + place].next;
}

/* The frames in each place but FREE form a queue. */
static void move(struct policy *policy, uint32_t number, enum place to)
{
    struct frame *frames = policy->frames, *frame = &frames[number];
    struct frame *head = &frames[policy->size + to];

    if (frame->place != FREE) {
        frames[frame->previous].next = frame->next;
        frames[frame->next].previous = frame->previous;
        policy->count[frame->place]--;
    }
    if (to != FREE) {
        frame->next = policy->size + to;
        frame->previous = head->previous;
        frames[head->previous].next = number;
        head->previous = number;
        policy->count[to]++;
    }
    frame->place = to;
}

static void note_use(const struct policy *policy, struct history *page, uint32_t gap)
{
    uint32_t longest = LONGEST_GAP * policy->size;

    gap = gap < longest ? gap + 1 : longest;
    if (!page->gap)
        page->gap = FIRST_GAP * policy->size;
    else if (gap < page->gap)
        page->gap = gap;
    else
        page->gap += WEIGH(gap - page->gap, LONGER_GAP);
    page->last_use = policy->now;
}

/* The side that would have kept this page, had it been a little larger, grows. */
static void resize_queue(struct policy *policy, const struct history *page)
{
    struct history since = {.departure = policy->departures[page->left_from] - page->departure};

    if (since.departure >= policy->size / NEAR_MISS)
        return;
    if (page->left_from == QUEUED && policy->queue_goal < WEIGH(policy->size, LONGEST_QUEUE))
        policy->queue_goal++;
    if (page->left_from == SETTLED && policy->queue_goal > NEWEST)
        policy->queue_goal--;
}

static void enqueue(struct policy *policy, uint32_t frame)
{
    move(policy, frame, QUEUED);
    if (policy->kind != POLICY_REUSE)
        return;

    /* The accesses that come with a fault say nothing of later ones. */
    uint32_t *earlier = &policy->newest[++policy->now % NEWEST];
    if (policy->frames[*earlier].place == QUEUED && policy->used(*earlier))
        policy->frames[*earlier].page.last_use = policy->now;
    *earlier = frame;

    struct history *page = &policy->frames[frame].page;
    *page = *stored_history(policy, frame);
    resize_queue(policy, page);
    note_use(policy, page, policy->now - page->last_use);
    page->left_from = FREE;
}

static void take_up_right_guesses(struct policy *policy)
{
    for (uint32_t next, frame = oldest(policy, GUESSED); frame < policy->size; frame = next) {
        next = policy->frames[frame].next;
        if (policy->used(frame)) {
            ahead_note(policy->ahead, policy->frames[frame].reference);
            enqueue(policy, frame);
        }
    }
}

uint32_t policy_plan(struct policy *policy, uint32_t references[POLICY_MOST_PAGES])
{
    if (policy->kind != POLICY_REUSE)
        return 1;
    take_up_right_guesses(policy);
    ahead_note(policy->ahead, references[0]);
    uint32_t most = WEIGH(policy->size, MOST_GUESSED) / 2;
    most = most < POLICY_MOST_PAGES ? most : POLICY_MOST_PAGES - 1;
    return 1 + ahead_guess(policy->ahead, references + 1, most);
}

void policy_admit(struct policy *policy, uint32_t frame, uint32_t reference)
{
    policy->frames[frame].reference = reference;
    if (reference & REFERENCE_GUESS) {
        policy->frames[frame].page.last_use = policy->now;
        move(policy, frame, GUESSED);
    } else {
        enqueue(policy, frame);
    }
}

void policy_drain(struct policy *policy)
{
    take_up_right_guesses(policy); /* or their uses would be noted after this */
    ahead_forget(policy->ahead);
}

void policy_forget(struct policy *policy, uint32_t frame)
{
    if (policy->frames[frame].place != GUESSED)
        *stored_history(policy, frame) = policy->frames[frame].page;
    move(policy, frame, FREE);
}

/* How long until a page is needed. One that is overdue has probably gone out of use. */
static int64_t wait_for(struct policy *policy, uint32_t frame)
{
    struct history *page = &policy->frames[frame].page;

    if (policy->used(frame)) {
        /* A page in the queue has gone unwatched, and on average was used half-way through. */
        uint32_t gap = policy->now - page->last_use;
        note_use(policy, page, policy->frames[frame].place == QUEUED ? gap / 2 : gap);
    }
    uint32_t age = policy->now - page->last_use;
    int64_t due = page->gap - WEIGH(age, DUE), overdue = WEIGH(age, OVERDUE);
    int64_t wait = due > overdue ? due : overdue;
    return policy->frames[frame].reference & REFERENCE_FETCH ? (int64_t)WEIGH(wait, CODE) : wait;
}

static bool has_wrong_guess(const struct policy *policy)
{
    uint32_t count = policy->count[GUESSED];
    uint32_t age = policy->now - policy->frames[oldest(policy, GUESSED)].page.last_use;

    return count > WEIGH(policy->size, MOST_GUESSED) ||
           (count && age > WEIGH(policy->size, GUESS_LIFE));
}

static uint32_t needed_last(struct policy *policy)
{
    while (policy->count[QUEUED] > policy->queue_goal + WEIGH(policy->size, QUEUE_SLACK))
        move(policy, oldest(policy, QUEUED), SETTLED);

    uint32_t challenger = oldest(policy, QUEUED), choice = challenger;
    bool competes = policy->count[QUEUED] > policy->queue_goal;
    int64_t longest = competes ? (int64_t)WEIGH(wait_for(policy, challenger), CHALLENGER) : -1;

    for (uint32_t step = 0, seen = 0; step < policy->size && seen < SAMPLE; step++) {
        policy->hand = policy->hand + 1 < policy->size ? policy->hand + 1 : 0;
        if (policy->frames[policy->hand].place != SETTLED)
            continue;
        seen++;
        int64_t wait = wait_for(policy, policy->hand);
        if (wait > longest)
            longest = wait, choice = policy->hand;
    }
    if (competes && choice != challenger)
        move(policy, challenger, SETTLED);

    struct history *page = &policy->frames[choice].page;
    page->left_from = policy->frames[choice].place;
    page->departure = ++policy->departures[page->left_from];
    return choice;
}

uint32_t policy_evict(struct policy *policy)
{
    /* One round at most, because other cores can go on setting accessed bits. */
    if (policy->kind == POLICY_SECOND_CHANCE)
        for (uint32_t left = policy->count[QUEUED]; left && policy->used(oldest(policy, QUEUED));
             left--)
            move(policy, oldest(policy, QUEUED), QUEUED);

    uint32_t frame = oldest(policy, QUEUED);
    if (policy->kind == POLICY_REUSE)
        frame = has_wrong_guess(policy) ? oldest(policy, GUESSED) : needed_last(policy);
    policy_forget(policy, frame);
    return frame;
}

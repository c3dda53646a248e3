/*
 * Hypnoguard's platform, for the host. The logic runs as a coroutine on a stack that the test can
 * read, and every hook hands its arguments to the test. Not resuming it is a power cut.
 */
#include <string.h>
#include <ucontext.h>

#include "payload/hypnoguard/platform.h"

struct {
    const char *hook;
    uintptr_t arguments[3];
} request;

_Alignas(16) uint8_t stack[32 * 1024];

static ucontext_t test, logic;
static uintptr_t (*entry)(uintptr_t, uintptr_t, uintptr_t), answer;

static uintptr_t ask(const char *hook, const void *first, uintptr_t second, uintptr_t third)
{
    request.hook = hook;
    request.arguments[0] = (uintptr_t)first;
    request.arguments[1] = second;
    request.arguments[2] = third;
    swapcontext(&logic, &test);
    return answer;
}

static void run(void)
{
    uintptr_t *arguments = request.arguments;
    ask("return", (void *)entry(arguments[0], arguments[1], arguments[2]), 0, 0);
}

void resume(uintptr_t value)
{
    answer = value;
    swapcontext(&test, &logic);
}

void start(void *function, uintptr_t first, uintptr_t second, uintptr_t third, int paint)
{
    memset(stack, paint, sizeof stack);
    entry = function;
    memcpy(request.arguments, (uintptr_t[]){first, second, third}, sizeof request.arguments);
    getcontext(&logic);
    logic.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&logic, run, 0);
    resume(0);
}

size_t hg_tpm_exchange(uint8_t *buffer, size_t command_size, size_t capacity)
{
    return ask("exchange", buffer, command_size, capacity);
}

void hg_pause(uint32_t microseconds)
{
    ask("pause", NULL, microseconds, 0);
}

bool hg_random(void *buffer, size_t size)
{
    return ask("random", buffer, size, 0);
}

void hg_say(const char *text)
{
    ask("say", text, 0, 0);
}

bool hg_poll_key(struct key_event *event)
{
    return ask("poll_key", event, 0, 0);
}

bool hg_poll_serial(char *received)
{
    return ask("poll_serial", received, 0, 0);
}

const uint8_t *hg_accept_header(const uint8_t sealing_key[HG_SEALING_KEY_SIZE],
                                uint64_t sleep_count)
{
    return (const uint8_t *)ask("accept_header", sealing_key, sleep_count, 0);
}

bool hg_unseal_ram(const uint8_t session_key[HG_SESSION_KEY_SIZE])
{
    return ask("unseal_ram", session_key, 0, 0);
}

/*
 * probe keep SEED    leaves a value in each place that a process has, and goes into the background
 * probe wait         returns once it has tasks that wait in every way that they can
 * probe hog MIB      uses that much memory
 * Values are made where they stay, a byte at a time; conftest.py makes the same from the seed.
 */
#include <arpa/inet.h>
#include <linux/keyctl.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common.h"

#define PROT_VOLATILE 0x40
#define SIZE          32
#define WAYS          9

enum place {
    STACK,
    HEAP,
    ANONYMOUS,
    DATA,
    COPIED_ON_WRITE,
    SHARED,
    THREAD_STACK,
    VOLATILE_MAPPING,
    GENERAL_REGISTERS,
    VECTOR_REGISTERS,
    PIPE,
    STREAM,
    DATAGRAM,
    TCP,
    TMPFS,
    TERMINAL,
    KEYRING,
};

static uint32_t seed;
static uint8_t data[PAGE] = {1};
static uint8_t *volatile_mapping;

static void put(volatile uint8_t *to, enum place place)
{
    uint64_t state = seed * 100 + place;
    for (int at = 0; at < SIZE; at++) {
        state = state * 0x5851f42d4c957f2d + 0x14057b7ef767814f;
        to[at] = state >> 56;
    }
}

static void wipe(volatile uint8_t *value)
{
    for (int at = 0; at < SIZE; at++)
        value[at] = 0;
}

static void send_value(int fd, enum place place)
{
    uint8_t value[SIZE];
    put(value, place);
    must(write(fd, value, SIZE), "write");
    wipe(value);
}

static void send_over_sockets(void)
{
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), "socketpair");
    send_value(ends[0], STREAM);
    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends), "socketpair");
    send_value(ends[0], DATAGRAM);

    struct sockaddr_in address = {AF_INET, htons(seed), {htonl(INADDR_LOOPBACK)}, {0}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    must(bind(listener, (struct sockaddr *)&address, sizeof address), "bind");
    must(listen(listener, 1), "listen");
    must(connect(client, (struct sockaddr *)&address, sizeof address), "connect");
    send_value(client, TCP);
}

static void send_to_terminal(void)
{
    struct termios raw = {0};
    int master, slave;
    cfmakeraw(&raw);
    must(openpty(&master, &slave, NULL, &raw, NULL), "openpty");
    send_value(master, TERMINAL);
}

/* The key outlives the process. Its first value is freed only after a grace period of RCU. */
static void send_to_keyring(void)
{
    uint8_t value[SIZE];
    char name[32];
    sprintf(name, "probe-%u", seed);
    put(value, KEYRING);
    long key = must(syscall(SYS_add_key, "user", name, value, SIZE, KEY_SPEC_USER_KEYRING), name);
    must(syscall(SYS_keyctl, KEYCTL_UPDATE, key, value, SIZE), name);
    must(syscall(SYS_keyctl, KEYCTL_READ, key, value, SIZE), name);
    wipe(value);
}

/* Leaves the values in registers alone, says so on `ready`, and waits. */
static _Noreturn void keep_in_registers(int ready)
{
    static uint8_t values[2][SIZE];
    put(values[0], GENERAL_REGISTERS);
    put(values[1], VECTOR_REGISTERS);
    __asm__ volatile("mov (%0), %%r15; mov 8(%0), %%r14; mov 16(%0), %%r13; mov 24(%0), %%r12\n"
                     "vmovdqu 32(%0), %%ymm9\n"
                     "vpxor %%ymm0, %%ymm0, %%ymm0; vmovdqu %%ymm0, (%0); vmovdqu %%ymm0, 32(%0)\n"
                     "mov $3, %%eax; syscall\n"             /* close */
                     "1: mov $34, %%eax; syscall; jmp 1b\n" /* pause */
                     ::"S"(values),
                     "D"(ready)
                     : "memory");
    __builtin_unreachable();
}

static void *keep_in_thread(void *ready)
{
    uint8_t stack[SIZE];
    put(stack, THREAD_STACK);
    keep_in_registers((intptr_t)ready);
}

static void report_mapping(int signal)
{
    (void)signal;
    static const uint8_t zeros[SIZE];
    int fd = open("/run/mapping", O_WRONLY);
    dprintf(fd, memcmp(volatile_mapping, zeros, SIZE) ? "data\n" : "zeros\n");
    close(fd);
}

static void keep(void)
{
    uint8_t stack[SIZE], *inherited = allocate(PAGE);
    int ready[2], ends[2];
    inherited[0] = 1;
    must(pipe(ready), "pipe");
    pid_t child = must(fork(), "fork");
    if (child) {
        close(ready[1]);
        must(read(ready[0], stack, 1), "read");
        printf("%d\n", child);
        return;
    }
    setsid();
    signal(SIGUSR1, report_mapping);
    put(inherited, COPIED_ON_WRITE);
    put(stack, STACK);
    put(malloc(SIZE), HEAP);
    put(allocate(PAGE), ANONYMOUS);
    put(data, DATA);
    put(map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1), SHARED);
    volatile_mapping =
        map(PAGE, PROT_READ | PROT_WRITE | PROT_VOLATILE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    put(volatile_mapping, VOLATILE_MAPPING);
    /* A page keeps its C-bit through a change of protection. */
    must(mprotect(volatile_mapping, PAGE, PROT_NONE), "mprotect");
    must(mprotect(volatile_mapping, PAGE, PROT_READ), "mprotect");

    must(pipe(ends), "pipe");
    send_value(ends[1], PIPE);
    send_over_sockets();
    send_value(must(open("/tmp", O_TMPFILE | O_RDWR, 0600), "/tmp"), TMPFS);
    send_to_terminal();
    send_to_keyring();

    pthread_t thread;
    pthread_create(&thread, NULL, keep_in_thread, (void *)(intptr_t)ready[1]);
    for (;;)
        pause();
}

static void *wait_on_futex(void *thread)
{
    pthread_join(*(pthread_t *)thread, NULL);
    return NULL;
}

static void wait_in_way(int way, int ready)
{
    static pthread_t self, other;
    sigset_t signals;
    self = pthread_self();
    if (way == 2)
        pthread_create(&other, NULL, wait_on_futex, &self);
    if (way == 6 && vfork())
        _exit(0);
    must(write(ready, "", 1), "write");
    switch (way) {
    case 0:
        sleep(10000);
        break;
    case 1:
        poll(NULL, 0, 10000000);
        break;
    case 2:
    case 6:
        pause();
        break;
    case 3:
        sigemptyset(&signals);
        sigaddset(&signals, SIGUSR2);
        sigtimedwait(&signals, NULL, &(struct timespec){10000, 0});
        break;
    case 4:
        raise(SIGSTOP);
        break;
    case 5:
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGUSR2);
        break;
    case 7:
        break; /* a zombie */
    default:
        for (;; usleep(20000))
            if (fork())
                wait(NULL);
            else
                break;
    }
    _exit(0);
}

static void wait_in_all_ways(void)
{
    int ready[2];
    must(pipe(ready), "pipe");
    if (must(fork(), "fork")) {
        for (int way = 0; way < WAYS; way++)
            must(read(ready[0], &(char){0}, 1), "read");
        return;
    }
    setsid();
    for (int way = 0; way < WAYS; way++)
        if (!fork())
            wait_in_way(way, ready[1]);
    pause();
}

static void hog(size_t size)
{
    volatile uint8_t *memory =
        map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    for (size_t at = 0; at < size; at += PAGE)
        memory[at] = 1;
}

int main(int argc, char **argv)
{
    seed = argc > 2 ? atoi(argv[2]) : 0;
    if (!strcmp(argv[1], "keep")) {
        keep();
    } else if (!strcmp(argv[1], "hog")) {
        hog((size_t)seed << 20);
    } else {
        wait_in_all_ways();
    }
    return 0;
}

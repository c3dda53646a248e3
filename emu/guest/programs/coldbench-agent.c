/*
 * Runs the host's shell commands, any number at a time, over the second serial port.
 * Requests and replies are a header and a body; channel.py is the other end. Reply 0 says "ready".
 * It is process 1 of the small system. With --service it is one of systemd's services.
 */
#include <glob.h>
#include <linux/random.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>

#include "common.h"
#include "vga.h"

#define CHANNEL        "/dev/ttyS1"
#define CONSOLE        "/dev/tty1"
#define CONSOLE_DEVICE makedev(4, 1) /* Linux, Documentation/admin-guide/devices.txt */
#define CLEAR_SCREEN   "\033[H\033[J"
#define SIGNALLED      128 /* as a shell reports a death by signal */
#define SEED_BITS      256

enum request {
    RUN,
    RUN_ON_CONSOLE,
    COUNT_BUSY_ON_CONSOLE,
    RENEW
};

struct header {
    uint32_t id;
    uint32_t code; /* a request, or in a reply the exit status */
    uint32_t length;
};

struct job {
    struct job *next;
    uint32_t id;
    pid_t pid;
    int output; /* a file, not a pipe: a daemon that inherits it does not delay the reply */
};

static struct job *jobs;
static int channel;
static bool keeps_vga; /* A whole system has a driver for the card. */

static void receive(void *buffer, size_t size)
{
    for (size_t done = 0; done < size;)
        done += must(read(channel, (char *)buffer + done, size - done), CHANNEL);
}

static void transmit(const void *buffer, size_t size)
{
    for (size_t done = 0; done < size;)
        done += must(write(channel, (const char *)buffer + done, size - done), CHANNEL);
}

static void reply(uint32_t id, uint32_t status, const void *body, size_t size)
{
    transmit(&(struct header){id, status, size}, sizeof(struct header));
    transmit(body, size);
}

static _Noreturn void become_shell(const char *command, int on_console, int output)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    int input = must(open(on_console ? CONSOLE : "/dev/null", O_RDWR | O_CLOEXEC), "open");
    if (on_console) {
        output = input;
        if (keeps_vga)
            vga_transfer(true);
        must(ioctl(input, TIOCSCTTY, 1), CONSOLE);
        dprintf(output, CLEAR_SCREEN);
    }
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execl("/bin/sh", "sh", "-c", command, NULL);
    err(127, "/bin/sh");
}

static void start(uint32_t id, const char *command, int on_console)
{
    struct job *job = malloc(sizeof *job);
    *job = (struct job){jobs, id, 0, must(memfd_create("output", MFD_CLOEXEC), "memfd")};
    jobs = job;
    job->pid = must(fork(), "fork");
    if (!job->pid)
        become_shell(command, on_console, job->output);
}

static void finish(pid_t pid, int status)
{
    struct job **link = &jobs;
    while (*link && (*link)->pid != pid)
        link = &(*link)->next;
    struct job *job = *link;
    if (!job)
        return; /* an orphan */
    size_t size = file_size(job->output);
    void *output = map(size + 1, PROT_READ, MAP_SHARED, job->output);
    reply(job->id, WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status), output,
          size);
    munmap(output, size + 1);
    close(job->output);
    *link = job->next;
    free(job);
}

/*
 * A program may print its prompt before it turns echo off and discards pending input. It is safe
 * to type once every process on the console is asleep.
 */
static uint32_t count_busy_on_console(void)
{
    uint32_t busy = 0;
    glob_t found;
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char path[32], state;
        unsigned terminal;
        snprintf(path, sizeof path, "%s/stat", found.gl_pathv[i]);
        FILE *file = fopen(path, "r");
        if (!file)
            continue;
        if (fscanf(file, "%*d (%*[^)]) %c %*d %*d %*d %u", &state, &terminal) == 2)
            busy += terminal == CONSOLE_DEVICE && (state == 'R' || state == 'D');
        fclose(file);
    }
    globfree(&found);
    return busy;
}

/*
 * All machines that start from one snapshot have its clock and its random numbers. The request
 * gives the time in seconds and then random text. Linux adds the processor's own as it reseeds.
 */
static void renew(const char *request, size_t size)
{
    must(clock_settime(CLOCK_REALTIME, &(struct timespec){atoll(request), 0}), "the clock");
    struct rand_pool_info *seed = malloc(sizeof *seed + size);
    *seed = (struct rand_pool_info){.entropy_count = SEED_BITS, .buf_size = size};
    memcpy(seed->buf, request, size);
    int random = must(open("/dev/urandom", O_WRONLY), "/dev/urandom");
    must(ioctl(random, RNDADDENTROPY, seed), "adding entropy");
    must(ioctl(random, RNDRESEEDCRNG), "reseeding");
    close(random);
    free(seed);
}

static void serve_request(void)
{
    struct header request;
    receive(&request, sizeof request);
    char *command = calloc(request.length + 1, 1);
    receive(command, request.length);
    if (request.code == COUNT_BUSY_ON_CONSOLE) {
        reply(request.id, count_busy_on_console(), NULL, 0);
    } else if (request.code == RENEW) {
        renew(command, request.length);
        reply(request.id, 0, NULL, 0);
    } else {
        start(request.id, command, request.code == RUN_ON_CONSOLE);
    }
    free(command);
}

static void open_channel(void)
{
    struct termios settings;
    channel = must(open(CHANNEL, O_RDWR | O_NOCTTY | O_CLOEXEC), CHANNEL);
    must(tcgetattr(channel, &settings), CHANNEL);
    cfmakeraw(&settings);
    cfsetspeed(&settings, B115200);
    must(tcsetattr(channel, TCSANOW, &settings), CHANNEL);
}

int main(int argc, char **argv)
{
    setenv("PATH", "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", 1);
    setenv("HOME", "/root", 1);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    int exits = must(signalfd(-1, &child, SFD_CLOEXEC), "signalfd");
    keeps_vga = argc < 2 || strcmp(argv[1], "--service");
    if (keeps_vga)
        vga_transfer(false);
    open_channel();
    reply(0, 0, NULL, 0);

    for (;;) {
        struct pollfd events[] = {{.fd = channel, .events = POLLIN},
                                  {.fd = exits, .events = POLLIN}};
        must(poll(events, 2, -1), "poll");
        if (events[0].revents)
            serve_request();
        if (events[1].revents) {
            struct signalfd_siginfo ignored;
            must(read(exits, &ignored, sizeof ignored), "signalfd");
            int status;
            for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
                finish(pid, status);
        }
    }
}

/* What `watch` cannot do from Python: run code between fork and exec, and ask CPUID. */
#define _GNU_SOURCE
#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The child's exit status if it gets no filter. Any other is the errno of what failed. */
#define NO_SECCOMP 255

#define CPUID_XSAVE 0xd

struct launch {
    const char *path;
    char *const *arguments;
    char *const *environment;
    const char *folder;
    struct sock_filter *filter;
    int filter_length;
    int input;
    int output;
    int options;
    bool fixed_addresses;
};

static int become(const struct launch *launch)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* Python ignores these two, and exec would pass that on. */
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    /* A crash must not put a real secret on the disk. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* Containers often refuse this. It costs only the names of the writers. */
    if (launch->fixed_addresses)
        personality(ADDR_NO_RANDOMIZE);
    if (dup2(launch->input, STDIN_FILENO) < 0 || dup2(launch->output, STDOUT_FILENO) < 0 ||
        dup2(launch->output, STDERR_FILENO) < 0 || chdir(launch->folder))
        return errno;
    /* Without SPEC_ALLOW, Linux before 5.16 slows a filtered process down against Spectre. */
    struct sock_fprog program = {launch->filter_length, launch->filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program))
        return NO_SECCOMP;
    execve(launch->path, launch->arguments, launch->environment);
    return errno;
}

/* Start a program, traced by the calling thread from before its exec. Returns its id, or -errno. */
int watch_start(const struct launch *launch)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC))
        return -errno;
    int child = fork();
    if (child == 0) {
        char go;
        close(gate[1]);
        _exit(read(gate[0], &go, 1) == 1 ? become(launch) : EPIPE);
    }
    int result = child;
    if (child < 0 || ptrace(PTRACE_SEIZE, child, 0, launch->options) || write(gate[1], "", 1) != 1)
        result = -errno;
    close(gate[0]);
    close(gate[1]);
    if (child > 0 && result < 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    return result;
}

/* Start a child that only exits after this long, which ends a waitpid. Returns as above. */
int watch_timer(double seconds)
{
    struct timespec left = {seconds, (seconds - (time_t)seconds) * 1e9};
    int child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (nanosleep(&left, &left) && errno == EINTR)
            ;
        _exit(0);
    }
    return child < 0 ? -errno : child;
}

/* Where XSAVE puts a component of the state, which differs between CPUs; 0 if this one has none. */
unsigned watch_xsave_offset(unsigned component)
{
    unsigned size, offset, flags, unused;
    return __get_cpuid_count(CPUID_XSAVE, component, &size, &offset, &flags, &unused) ? offset : 0;
}

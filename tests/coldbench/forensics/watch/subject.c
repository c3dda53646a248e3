/* A program for `watch` to find fault with. Its first argument picks a behaviour. With a second,
 * it wipes what it would otherwise leave. No key passes through a vector register unasked. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE       32
#define PAGE       4096
#define MODE(name) (!strcmp(words[1], name))
#define APART      __attribute__((noinline, noclone))

static char key[SIZE];
static int tidy;
static pthread_barrier_t barrier;

static void need(int condition)
{
    if (!condition)
        _exit(99);
}

APART static void copy(volatile char *to)
{
    for (int i = 0; i < SIZE; i++)
        to[i] = ((volatile char *)key)[i];
}

APART static void forget(void)
{
    explicit_bzero(key, SIZE);
}

/* Move the key. */
APART static char *leave(char *place)
{
    copy(place);
    forget();
    if (tidy)
        explicit_bzero(place, SIZE);
    return place;
}

static char *pages(int count, int kind)
{
    return mmap(0, count * PAGE, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0);
}

static void *on_stack(void *then_wait)
{
    char frame[2048];
    leave(frame);
    if (then_wait) {
        pthread_barrier_wait(&barrier);
        pause();
    }
    return 0;
}

static void *in_arena(void *unused)
{
    free(leave((char *)malloc(100) + 32) - 32);
    return unused;
}

static void *run_true(void *unused)
{
    execl("/bin/true", "true", NULL);
    return unused;
}

static void *churn(void *unused)
{
    for (int i = 0; i < 10; i++)
        forget();
    return unused;
}

static pthread_t start(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    need(!pthread_create(&thread, 0, work, argument));
    return thread;
}

static void ignore(int number)
{
    (void)number;
}

/* Run the rest of the command line where ptrace fails, as in a strict container. */
static void forbid_ptrace(char **command)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    need(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code}));
    execv(command[0], command);
}

static void arrive(char **words)
{
    if (MODE("bytewise")) {
        for (int i = 0; i < SIZE; i++)
            need(read(0, key + i, 1) == 1);
    } else if (MODE("readv")) {
        need(readv(0, (struct iovec[]){{key, 5}, {key + 5, SIZE - 5}}, 2) == SIZE);
    } else if (MODE("file")) {
        need(pread(open(words[2], O_RDONLY), key, SIZE, 0) == SIZE);
    } else if (MODE("computed")) {
        for (int i = 0; i < SIZE; i++)
            ((volatile char *)key)[i] = i * i * i * 37 + i * i * 11 + i * 101 + 7;
    } else {
        need(read(0, key, SIZE) == SIZE);
    }
}

static void give_back(char **words)
{
    char *place = pages(2, MAP_PRIVATE);
    if (MODE("munmap"))
        munmap(leave(place), PAGE);
    if (MODE("madvise"))
        madvise(leave(place), PAGE, MADV_DONTNEED);
    if (MODE("mmap"))
        mmap(leave(place), PAGE, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (MODE("mremap"))
        mremap(leave(place + PAGE) - PAGE, 2 * PAGE, PAGE, 0);
    if (MODE("brk"))
        leave((char *)sbrk(3 * PAGE) + 2 * PAGE), sbrk(-3 * PAGE);
    if (MODE("failed-brk"))
        copy(place), brk((void *)(1ul << 47)), sbrk(PAGE), explicit_bzero(place, SIZE);
    if (MODE("large"))
        free(leave((char *)malloc(1 << 20) + 50000) - 50000);
    if (MODE("exec"))
        leave(place), execl("/no/such", "such", NULL), run_true(0);
    if (MODE("thread-exec"))
        leave(place), pthread_join(start(run_true, 0), 0);
}

static void keep(char **words)
{
    char *place = pages(1, MAP_PRIVATE);
    if (MODE("live"))
        leave(malloc(100));
    if (MODE("freed"))
        in_arena(0);
    if (MODE("arena"))
        pthread_join(start(in_arena, 0), 0);
    if (MODE("global"))
        tidy ? forget() : 0, _exit(0);
    if (MODE("shared"))
        leave(pages(1, MAP_SHARED));
    if (MODE("dontdump"))
        madvise(leave(place), PAGE, MADV_DONTDUMP);
    if (MODE("unreadable"))
        mprotect(leave(place), PAGE, PROT_NONE);
    if (MODE("ended-thread"))
        pthread_join(start(on_stack, 0), 0);
    if (MODE("thread")) {
        pthread_barrier_init(&barrier, 0, 2);
        start(on_stack, &barrier);
        pthread_barrier_wait(&barrier);
    }
    if (MODE("hex")) {
        for (int i = 0; !tidy && i < 2 * SIZE; i++)
            ((volatile char *)place)[i] = "0123456789abcdef"[key[i / 2] >> (i % 2 ? 0 : 4) & 15];
    }
    if (MODE("ymm") && !tidy) {
        /* Without AVX-512, the C library's string functions clear each register's upper half. */
        __asm__ volatile("vmovdqu %0, %%ymm13" : : "m"(key));
        for (int i = 0; i < SIZE; i++)
            ((volatile char *)key)[i] = 0;
        __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(0));
    }
    if (MODE("undumpable")) {
        need(!prctl(PR_SET_DUMPABLE, 0) && prctl(PR_GET_DUMPABLE) == 0);
    }
    if (MODE("child") || MODE("undumpable")) {
        if (!fork())
            leave(place), _exit(0);
        wait(0);
    }
    if (MODE("secretmem")) {
        int file = syscall(SYS_memfd_secret, 0);
        need(file >= 0 && !ftruncate(file, PAGE));
        leave(mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    }
    if (MODE("sometimes")) {
        if (!unlink("flag"))
            leave(place);
        else
            close(creat("flag", 0600));
    }
}

static void misbehave(char **words)
{
    if (MODE("crash"))
        tidy ? forget() : 0, raise(SIGSEGV);
    if (MODE("print")) {
        for (int i = 0; i < SIZE; i++)
            printf("%d,", key[i]);
        fflush(stdout);
        need(write(2, key, SIZE) < 0);
    }
    if (MODE("spawn")) {
        pid_t child;
        need(!posix_spawn(&child, "/bin/true", 0, 0, words, 0) && wait(0) == child);
    }
    if (MODE("closed-page")) {
        need(mmap(0, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, atoi(words[2]), 0) != MAP_FAILED);
    }
    if (MODE("int80"))
        __asm__ volatile("int $0x80" : : "a"(20));
    if (MODE("threads")) {
        pthread_t threads[] = {start(churn, 0), start(churn, 0), start(churn, 0)};
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], 0);
    }
    if (MODE("hang")) {
        forget();
        pid_t child = fork();
        dprintf(open("pids", O_WRONLY | O_CREAT | O_APPEND, 0600), "%d\n", getpid());
        child ? pause() : raise(SIGSTOP);
    }
    if (MODE("wait"))
        tidy ? forget() : 0, dprintf(1, "waiting"), pause();
    if (MODE("daemon")) {
        signal(SIGUSR1, ignore);
        puts("loaded");
        raise(SIGUSR1);
        raise(SIGSTOP);
        tidy ? forget() : 0;
        fputs("loc", stdout), fflush(stdout), puts("ked");
        pause();
    }
}

int main(int count, char **words)
{
    tidy = count > 2;
    if (MODE("forbid-ptrace"))
        forbid_ptrace(words + 2);
    if (MODE("deaf"))
        return 0;
    if (MODE("early"))
        forget(), arrive(words), explicit_bzero(key, SIZE), _exit(0);
    arrive(words);
    give_back(words);
    keep(words);
    misbehave(words);
    forget();
    return 0;
}

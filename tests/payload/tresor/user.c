/* What a program in the guest can ask of TRESOR. Each request prints its result or its error. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/if_alg.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static unsigned char text[1 << 14];

static long must(long result)
{
    if (result < 0)
        exit(puts(strerrorname_np(errno)) < 0);
    return result;
}

static size_t from_hex(const char *hex, unsigned char *bytes)
{
    size_t size = strlen(hex) / 2;

    for (size_t i = 0; i < size; i++)
        sscanf((char[]){hex[2 * i], hex[2 * i + 1], 0}, "%hhx", &bytes[i]);
    return size;
}

/* encrypt|decrypt ALGORITHM KEY IV DATA */
static void through_af_alg(char **word)
{
    struct sockaddr_alg name = {.salg_family = AF_ALG, .salg_type = "skcipher"};
    char control[CMSG_SPACE(4) + CMSG_SPACE(20)] = {0};
    int cipher = must(socket(AF_ALG, SOCK_SEQPACKET, 0));

    strncpy((char *)name.salg_name, word[1], sizeof name.salg_name - 1);
    must(bind(cipher, (void *)&name, sizeof name));
    must(setsockopt(cipher, SOL_ALG, ALG_SET_KEY, text, from_hex(word[2], text)));
    int session = must(accept(cipher, NULL, 0));

    struct iovec data = {text, from_hex(word[4], text)};
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *operation = (void *)control, *iv = (void *)(control + CMSG_SPACE(4));
    *operation = (struct cmsghdr){CMSG_LEN(4), SOL_ALG, ALG_SET_OP};
    *CMSG_DATA(operation) = *word[0] == 'e' ? ALG_OP_ENCRYPT : ALG_OP_DECRYPT;
    *iv = (struct cmsghdr){CMSG_LEN(20), SOL_ALG, ALG_SET_IV};
    *CMSG_DATA(iv) = from_hex(word[3], CMSG_DATA(iv) + 4);
    must(sendmsg(session, &message, 0));
    for (long i = 0, size = must(read(session, text, data.iov_len)); i < size; i++)
        printf("%02x", text[i]);
    puts("");
}

/* For DR0 to DR7: the error of a write, and then what a read gives. */
static void through_ptrace(void)
{
    pid_t child = fork();

    if (!child)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP));
    waitpid(child, NULL, 0);
    for (int i = 0; i < 8; i++) {
        size_t at = offsetof(struct user, u_debugreg) + i * sizeof(long);
        long failed = ptrace(PTRACE_POKEUSER, child, at, i < 4 ? text : 0);
        printf("%s ", failed ? strerrorname_np(errno) : "set");
        printf("%lx\n", ptrace(PTRACE_PEEKUSER, child, at, 0));
    }
    kill(child, SIGKILL);
}

static void through_perf(void)
{
    struct perf_event_attr watch = {.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof watch,
                                    .bp_type = HW_BREAKPOINT_W,
                                    .bp_addr = (unsigned long)text,
                                    .bp_len = 1};

    must(syscall(SYS_perf_event_open, &watch, 0, -1, -1, 0));
    puts("set");
}

/* write FILE HEX PAD: writes their XOR, so that the command holds no copy of it. */
static void write_secret(char **word)
{
    volatile unsigned char *secret = text;
    static unsigned char pad[sizeof(text)];
    size_t size = from_hex(word[2], text);

    from_hex(word[3], pad);
    for (size_t i = 0; i < size; i++)
        secret[i] ^= pad[i];
    long written = write(must(open(word[1], O_WRONLY)), text, size);
    explicit_bzero(text, size);
    must(written);
    puts("taken");
}

int main(int, char **word)
{
    if (!strcmp(*++word, "as-nobody"))
        must(setuid(NOBODY)), word++;
    if (!strcmp(*word, "ptrace"))
        through_ptrace();
    else if (!strcmp(*word, "perf"))
        through_perf();
    else if (!strcmp(*word, "write"))
        write_secret(word);
    else
        through_af_alg(word);
}

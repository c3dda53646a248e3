/* feed FILE | PROGRAM: hands a file to a program, leaving no copy in the page cache or the pipe. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "common.h"

#define POLL_MILLISECONDS 5

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: feed FILE | PROGRAM");
    size_t size;
    uint8_t *data = read_direct(argv[1], &size);
    /* The pipe borrows our pages, so they can be wiped once it has been drained or closed. */
    signal(SIGPIPE, SIG_IGN); /* A program that reads nothing must not keep us from the wipe. */
    for (ssize_t sent = 0, more = 0; (size_t)sent < size && more >= 0; sent += more)
        more = vmsplice(STDOUT_FILENO, &(struct iovec){data + sent, size - sent}, 1, 0);
    struct pollfd closed = {.fd = STDOUT_FILENO};
    int unread;
    do
        must(ioctl(STDOUT_FILENO, FIONREAD, &unread), "ioctl");
    while (unread && poll(&closed, 1, POLL_MILLISECONDS) == 0);
    explicit_bzero(data, size);
    return 0;
}

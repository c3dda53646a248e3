/* Preloaded into the compiler proper and the assembler, so that a module's sources can include
 * nothing but one another and the kernel's headers. Sources may come from a stranger, and a macro
 * can spell any path, so only the opening of a file tells what they read.
 *
 * FENCE holds the folders that may be used, one a line, with all links resolved. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check(const char *path)
{
    char real[PATH_MAX];

    if (!realpath(path, real))
        return; /* Nothing is there to read. */
    for (const char *folder = getenv("FENCE"), *end; folder && (end = strchr(folder, '\n'));
         folder = end + 1) {
        size_t size = end - folder;
        if (!strncmp(real, folder, size) && (real[size] == '/' || !real[size]))
            return;
    }
    dprintf(STDERR_FILENO, "fence: refused %s\n", path);
    _exit(1);
}

#define FENCE_OPEN(name)                                                                           \
    int name(const char *path, int flags, ...)                                                     \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;                                  \
        va_end(rest);                                                                              \
        check(path);                                                                               \
        return openat(AT_FDCWD, path, flags, mode);                                                \
    }

#define FENCE_FOPEN(name)                                                                          \
    FILE *name(const char *path, const char *mode)                                                 \
    {                                                                                              \
        check(path);                                                                               \
        return ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(path, mode);                           \
    }

FENCE_OPEN(open)
FENCE_OPEN(open64)
FENCE_FOPEN(fopen)
FENCE_FOPEN(fopen64)

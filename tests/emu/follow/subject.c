/* subject CASE: reads a key of 32 bytes, does one thing with it, and stops to be looked at.
 * What it keeps is at `kept`. With a further argument, it reads each byte into one variable.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE    32
#define ROUTINE __attribute__((noipa))

static uint8_t *const kept = (uint8_t *)0x10000000;
static uint8_t key[SIZE], plain[SIZE], scratch[SIZE];

ROUTINE void mix(uint8_t *out, const uint8_t *in, size_t size, const uint8_t *with)
{
    for (size_t i = 0; i < size; i++)
        out[i] = in[i] ^ with[i] ^ 0x5a;
}

ROUTINE void derive(uint8_t *out)
{
    mix(out, plain, SIZE, key);
    __asm__ volatile("");
}

static void *in_thread(void *unused)
{
    mix(kept, key, SIZE, plain);
    return unused;
}

static void clobber(int number)
{
    __asm__ volatile("vzeroall; xor %%r8d, %%r8d" ::: "r8");
}

static void through_signal(void)
{
    signal(SIGTRAP, clobber);
    __asm__ volatile("vmovdqu (%0), %%ymm5; mov (%0), %%r8; int3\n"
                     "vmovdqu %%ymm5, (%1); mov %%r8, 32(%1)" ::"b"(key),
                     "c"(kept)
                     : "r8", "xmm5", "memory");
}

/* Another program gets the key in a masked form, and masks it again. */
static void through_programs(void)
{
    int out[2], back[2];
    mix(scratch, key, SIZE, plain);
    pipe(out), pipe(back), write(out[1], scratch, SIZE), close(out[1]);
    if (!fork()) {
        dup2(out[0], 0), dup2(back[1], 1);
        execl("./script", "script", NULL);
    }
    wait(NULL);
    read(back[0], kept, SIZE);
}

static void through_mappings(void)
{
    uint8_t *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, key, SIZE);
    mremap(page, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, kept);
    memcpy(kept + 4096, key, SIZE);
    madvise(kept + 4096, 4096, MADV_DONTNEED);
    memcpy(kept + 8192, key, SIZE);
    munmap(kept + 8192, 4096);
}

/* The kernel is offered more room than it fills. */
static void overwritten(void)
{
    int ends[2];
    memcpy(kept, key, SIZE), memcpy(kept + 64, key, SIZE);
    pipe(ends), write(ends[1], plain, 8), read(ends[0], kept, SIZE);
    readlink("link", (char *)kept + 64, SIZE);
}

static void by_length(void)
{
    memcpy(scratch, key, SIZE - 1);
    size_t length = strlen((char *)scratch);
    memcpy(kept, &length, sizeof(length));
    memcpy(kept + 8, memset(malloc(length), 1, 16), 16);
    kept[24] = plain[length];
}

static void without_rule(void)
{
    __asm__ volatile("movq (%0), %%mm0; pxor %%mm1, %%mm1; pfadd %%mm0, %%mm1\n"
                     "movq %%mm1, (%1); emms" ::"r"(key),
                     "r"(kept)
                     : "memory");
}

ROUTINE static void work(const char *name)
{
    pthread_t thread;

    if (!strcmp(name, "encrypt"))
        mix(kept, plain, SIZE, key);
    else if (!strcmp(name, "shield"))
        mix(kept, key, SIZE, plain);
    else if (!strcmp(name, "short"))
        memcpy(kept, key, SIZE), mix(kept, plain, 8, key);
    else if (!strcmp(name, "nested"))
        derive(kept);
    else if (!strcmp(name, "thread"))
        pthread_create(&thread, NULL, in_thread, NULL), pthread_join(thread, NULL);
    else if (!strcmp(name, "signal"))
        through_signal();
    else if (!strcmp(name, "programs"))
        through_programs();
    else if (!strcmp(name, "mappings"))
        through_mappings();
    else if (!strcmp(name, "overwritten"))
        overwritten();
    else if (!strcmp(name, "length"))
        by_length();
    else if (!strcmp(name, "unruled"))
        without_rule();
}

int main(int count, char **words)
{
    mmap(kept, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    for (int i = 0; i < SIZE; i++) {
        uint8_t byte;
        if (count > 2)
            read(0, &byte, 1), key[i] = byte;
        else
            read(0, key + i, 1);
    }
    if (!strcmp(words[1], "filter")) {
        mix(scratch, key, SIZE, (const uint8_t *)"any other thirty-two letters will");
        return write(1, scratch, SIZE) != SIZE;
    }
    work(words[1]);
    raise(SIGSTOP);
}

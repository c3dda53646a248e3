/* What `bench watch` watches. It reads a key, does the work that its arguments name, and wipes the
 * key. `hold BYTES` fills memory, says "full" and waits; `spin ROUNDS` computes, and prints the
 * seconds that it took. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static uint64_t next(uint64_t state)
{
    state ^= state << 13;
    state ^= state >> 7;
    return state ^ state << 17;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int hold(size_t size)
{
    uint64_t state = 1;
    volatile uint64_t *memory = malloc(size);
    if (!memory)
        return 1;
    for (size_t i = 0; i < size / sizeof *memory; i++)
        memory[i] = state = next(state);
    /* Under Yama, gcore could not attach otherwise. */
    prctl(PR_SET_PTRACER, getppid());
    puts("full");
    fflush(stdout);
    return pause();
}

static int spin(uint64_t rounds)
{
    double start = now();
    volatile uint64_t state = 1;
    while (rounds--)
        state = next(state);
    printf("%f\n", now() - start);
    return 0;
}

int main(int count, char **words)
{
    char key[32];
    if (read(STDIN_FILENO, key, sizeof key) < 0)
        return 1;
    explicit_bzero(key, sizeof key);
    if (count < 3)
        return 0;
    return (strcmp(words[1], "hold") ? spin : hold)(strtoull(words[2], NULL, 10));
}

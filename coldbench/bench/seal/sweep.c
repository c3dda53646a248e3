/* One timed pass over a buffer, chunk by chunk, on several cores. */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <sys/param.h>

#include "contender.h"

struct memory {
    uint8_t *data;
    size_t chunks, chunk_size;
    uint8_t (*tags)[CIPHER_TAG_SIZE];
    uint8_t key[CIPHER_MAX_KEY_SIZE];
};

/* A pass is too short for the scheduler to part two threads that start on one core. */
static void move_to_own_core(const cpu_set_t *allowed)
{
    int skip = omp_get_thread_num();
    cpu_set_t own;

    CPU_ZERO(&own);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, allowed) && skip-- == 0)
            CPU_SET(cpu, &own);
    }
    sched_setaffinity(0, sizeof own, &own);
}

/* Returns the seconds taken, or a negative number if a tag was wrong or the contender failed. */
double sweep(const struct contender *contender, const struct memory *memory, bool unseal, int cores)
{
    size_t most = unseal ? 1 : contender->most_adjacent;
    double start = 0, end = 0;
    bool good = true;
    cpu_set_t allowed;

    if (sched_getaffinity(0, sizeof allowed, &allowed))
        return -1;

#pragma omp parallel num_threads(cores) reduction(&& : good)
    {
        void *context = contender->open(contender->choice, memory->key);

        if (cores > 1)
            move_to_own_core(&allowed);
        good = context && omp_get_num_threads() == cores;
#pragma omp barrier
#pragma omp single
        start = omp_get_wtime();

        /* Long runs for each core: on neighbouring chunks OpenSSL's GCM loses half its speed. */
#pragma omp for schedule(guided)
        for (size_t chunk = 0; chunk < memory->chunks; chunk += most) {
            size_t address = chunk * memory->chunk_size, count = MIN(most, memory->chunks - chunk);
            uint8_t *data = memory->data + address;

            if (good && count > 1)
                contender->seal_adjacent(context, address, data, memory->chunk_size, count);
            else if (good)
                good = contender->crypt(context, unseal, address, data, memory->chunk_size,
                                        memory->tags[chunk]);
        }
#pragma omp single
        end = omp_get_wtime();

        sched_setaffinity(0, sizeof allowed, &allowed);
        if (context)
            contender->close(context);
    }
    return good ? end - start : -1;
}

#include "payload/hypnoguard/ram.h"

#include "firmware/cpu/smp.h"
#include "firmware/lib/string.h"

static struct job {
    const struct hg_header *header;
    const struct cipher *cipher;
    const uint8_t *key;
    uint32_t taken, verified;
} job;

/* Cores draw chunks one by one, so those that run make up for any that does not. */
static struct hg_chunk *take_chunk(void)
{
    uint32_t index = __atomic_fetch_add(&job.taken, 1, __ATOMIC_RELAXED);

    return index < job.header->chunk_count ? hg_chunk(job.header, index) : NULL;
}

/* How many chunks from `first` on, and before `end`, follow one another and have one size. */
static uint32_t count_adjacent(uint32_t first, uint32_t end)
{
    const struct hg_chunk *chunk = hg_chunk(job.header, first);
    uint32_t count = 1;

    for (; first + count < end; count++) {
        const struct hg_chunk *next = hg_chunk(job.header, first + count);

        if (next->size != chunk->size || next->address != chunk->address + count * chunk->size)
            break;
    }
    return count;
}

static void seal_chunks(void)
{
    const struct cipher *cipher = job.cipher;
    uint32_t most = cipher->most_adjacent, all = job.header->chunk_count, at;

    while ((at = __atomic_fetch_add(&job.taken, most, __ATOMIC_RELAXED)) < all) {
        for (uint32_t end = all - at < most ? all : at + most, count; at < end; at += count) {
            struct hg_chunk *chunk = hg_chunk(job.header, at);
            uint8_t *data = (void *)chunk->address;

            if ((count = count_adjacent(at, end)) > 1)
                cipher->seal_adjacent(cipher, job.key, chunk->address, data, chunk->size, count);
            else
                cipher->seal(job.key, chunk->address, data, chunk->size, chunk->tag);
        }
    }
}

static void unseal_chunks(void)
{
    for (struct hg_chunk *chunk; (chunk = take_chunk());) {
        if (!job.cipher->unseal(job.key, chunk->address, (void *)chunk->address, chunk->size,
                                chunk->tag))
            return;
        __atomic_fetch_add(&job.verified, 1, __ATOMIC_RELAXED);
    }
}

static void zero_chunks(void)
{
    for (struct hg_chunk *chunk; (chunk = take_chunk());)
        memset((void *)chunk->address, 0, chunk->size);
}

unsigned hg_ram_seal(const struct hg_header *header, const struct cipher *cipher,
                     const uint8_t *key)
{
    job = (struct job){.header = header, .cipher = cipher, .key = key};
    return smp_run(seal_chunks);
}

unsigned hg_ram_unseal(const struct hg_header *header, const struct cipher *cipher,
                       const uint8_t *key)
{
    job = (struct job){.header = header, .cipher = cipher, .key = key};
    unsigned cores = smp_run(unseal_chunks);
    return job.verified == header->chunk_count ? cores : 0;
}

void hg_ram_zero(const struct hg_header *header)
{
    job = (struct job){.header = header};
    smp_run(zero_chunks);
}

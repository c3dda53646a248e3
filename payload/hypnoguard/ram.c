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

static void seal_chunks(void)
{
    for (struct hg_chunk *chunk; (chunk = take_chunk());)
        job.cipher->seal(job.key, chunk->address, (void *)chunk->address, chunk->size, chunk->tag);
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

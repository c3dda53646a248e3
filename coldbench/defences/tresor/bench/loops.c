/* Each contender's way through a buffer of 4 KiB sectors, in place; a sector's IV is its offset. */
#include <emmintrin.h>

#include "payload/tresor/tresor.h"

#define SECTOR     4096
#define POLYNOMIAL 0x87

#define FOR_EACH_SECTOR                                                                            \
    for (size_t pass = 0; pass < passes; pass++)                                                   \
        for (size_t at = 0; at < size; at += SECTOR)

/* With `apart`, a call ends before the next begins, as it does when interrupts are let in. */
void by_sector(uint8_t *data, size_t size, size_t passes, tresor_function *run,
               const uint8_t *wrapped, size_t blocks, size_t apart)
{
    FOR_EACH_SECTOR
    {
        __m128i iv = _mm_cvtsi64_si128(at);

        run(wrapped, (uint8_t *)&iv, data + at, data + at, blocks, 0);
        if (apart)
            _mm_lfence();
    }
}

/* The paper's form: the cipher takes one block, expanding its key anew, and a mode wraps it. */
void by_block(uint8_t *data, size_t size, size_t passes, tresor_function *ecb,
              tresor_function *tweak_ecb, const uint8_t *wrapped_tweak_key)
{
    FOR_EACH_SECTOR
    {
        unsigned __int128 tweak = at;

        tweak_ecb(wrapped_tweak_key, NULL, (uint8_t *)&tweak, (uint8_t *)&tweak, 1, 0);
        for (__m128i *block = (void *)(data + at); block < (__m128i *)(data + at + SECTOR);
             block++) {
            __m128i mask = _mm_set_epi64x(tweak >> 64, tweak);

            *block ^= mask;
            ecb(NULL, NULL, (uint8_t *)block, (uint8_t *)block, 1, 0);
            *block ^= mask;
            tweak = tweak << 1 ^ (tweak >> 127) * POLYNOMIAL;
        }
    }
}

/* EVP_CipherInit_ex and EVP_CipherUpdate, from <openssl/evp.h>; the schedule stays in `context`. */
void by_openssl(uint8_t *data, size_t size, size_t passes, void *context,
                int (*begin)(void *, void *, void *, void *, void *, int),
                int (*update)(void *, uint8_t *, int *, uint8_t *, int))
{
    FOR_EACH_SECTOR
    {
        __m128i iv = _mm_cvtsi64_si128(at);
        int written;

        begin(context, NULL, NULL, NULL, &iv, -1);
        update(context, data + at, &written, data + at, SECTOR);
    }
}

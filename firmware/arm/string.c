#include "firmware/lib/string.h"

#include "firmware/lib/types.h"

/* Four words, which the compiler moves with one load and one store. */
struct run {
    uint32_t words[4];
};

void *memcpy(void *to, const void *from, size_t size)
{
    uint8_t *out = to;
    const uint8_t *in = from;
    if (((uintptr_t)out | (uintptr_t)in) % sizeof(uint32_t) == 0)
        for (; size >= sizeof(struct run); size -= sizeof(struct run)) {
            *(struct run *)out = *(const struct run *)in;
            out += sizeof(struct run);
            in += sizeof(struct run);
        }
    while (size--)
        *out++ = *in++;
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    uint8_t *out = to;
    const uint8_t *in = from;
    for (size_t done = 0; done < size; done++) {
        size_t at = (uintptr_t)out < (uintptr_t)in ? done : size - 1 - done;
        out[at] = in[at];
    }
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    uint8_t *out = to;
    uint32_t word = (uint8_t)byte * 0x01010101u;
    if ((uintptr_t)out % sizeof(word) == 0)
        for (; size >= sizeof(struct run); size -= sizeof(struct run)) {
            uint32_t *words = (uint32_t *)out;
            words[0] = words[1] = words[2] = words[3] = word;
            out += sizeof(struct run);
        }
    while (size--)
        *out++ = byte;
    return to;
}

int memcmp(const void *a, const void *b, size_t size)
{
    const uint8_t *left = a, *right = b;
    for (; size; size--, left++, right++)
        if (*left != *right)
            return *left - *right;
    return 0;
}

size_t strlen(const char *text)
{
    const char *end = text;
    while (*end)
        end++;
    return end - text;
}

/* volume.h as any system does it, with the key schedules in RAM. */
#include "firmware/lib/string.h"
#include "payload/bare/volume.h"
#include "payload/crypto/kernels.h"

#define HALF_SIZE  32
#define POLYNOMIAL 0x87 /* IEEE 1619, 5.2 */

typedef unsigned __int128 block;

static struct aes_schedule encryption, decryption, tweaking;

/* Compiled code never uses XMM0, so a block stays there from one statement to the next. */
#define CRYPT(instruction, schedule, text)                                                         \
    do {                                                                                           \
        const union block *key = schedule.keys;                                                    \
        __asm__ volatile("movups %0, %%xmm0; pxor %1, %%xmm0" : : "m"(text), "m"(*key));           \
        while (++key < schedule.keys + schedule.last_key / AES_BLOCK)                              \
            __asm__ volatile(instruction " %0, %%xmm0" : : "m"(*key));                             \
        __asm__ volatile(instruction "last %1, %%xmm0; movups %%xmm0, %0"                          \
                         : "=m"(text)                                                              \
                         : "m"(*key));                                                             \
    } while (0)

bool volume_open(const uint8_t *key, size_t size)
{
    if (size != 2 * HALF_SIZE)
        return false;
    aes_expand_key(&encryption, key, HALF_SIZE);
    aes_invert_schedule(&decryption, &encryption);
    aes_expand_key(&tweaking, key + HALF_SIZE, HALF_SIZE);
    return true;
}

void volume_crypt(bool decrypt, uint64_t number, uint8_t sector[SECTOR_SIZE])
{
    block tweak = number, text;

    CRYPT("aesenc", tweaking, tweak);
    for (uint8_t *at = sector; at < sector + SECTOR_SIZE; at += AES_BLOCK) {
        memcpy(&text, at, AES_BLOCK);
        text ^= tweak;
        if (decrypt)
            CRYPT("aesdec", decryption, text);
        else
            CRYPT("aesenc", encryption, text);
        text ^= tweak;
        memcpy(at, &text, AES_BLOCK);
        tweak = tweak << 1 ^ (tweak >> 127) * POLYNOMIAL;
    }
}

#include "payload/hypercrypt/key/cipher.h"

#include "firmware/cpu/cache.h"
#include "firmware/cpu/x86.h"
#include "firmware/lib/string.h"
#include "payload/hypercrypt/status.h"
#include "payload/tresor/tresor.h"

/* APM volume 3, appendix E. */
#define CPUID_STRUCTURED 7
#define ECX_NEEDED       (1 << 1 | 1 << 25 | 1 << 28) /* PCLMULQDQ, AES and AVX */
#define EBX_WIDE         (1 << 5)                     /* AVX2 */
#define ECX_WIDE         (1 << 9 | 1 << 10)           /* VAES and VPCLMULQDQ */

/* APM 11.5: the standard form of the save area. */
#define XCR0_X87         0x01
#define XCR0_AVX         0x07
#define XCR0_AVX512      0xe0
#define SAVE_SIZE_AVX    832
#define SAVE_SIZE_AVX512 2688

#define PAGE_BLOCKS (PAGE_SIZE / TRESOR_BLOCK)

static bool wide;

/* The guest's registers hold its secrets too, so this is zeros between calls. */
static _Alignas(64) uint8_t guest_vectors[SAVE_SIZE_AVX512];

static uint32_t read_xcr0(void)
{
    uint32_t low, high;

    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static void write_xcr0(uint32_t value)
{
    __asm__ volatile("xsetbv" : : "a"(value), "d"(0), "c"(0));
}

static void run(bool encrypt, uint64_t address, const void *in, void *out)
{
    uint64_t words[2] = {address};
    uint8_t *tweak = (uint8_t *)words;
    uint32_t xcr0 = read_xcr0(), vectors = XCR0_VECTORS & ~XCR0_X87;
    bool avx_is_off = ~xcr0 & XCR0_AVX; /* XCR0 is the guest's */

    if (avx_is_off)
        write_xcr0(xcr0 | XCR0_AVX);
    __asm__ volatile("xsave64 %0" : "+m"(guest_vectors) : "a"(vectors), "d"(0));
    /* Direct calls, so that a proof can follow them. */
    if (wide && encrypt)
        tresor_xts_encrypt_128_vaes256(NULL, tweak, in, out, PAGE_BLOCKS, 0);
    else if (wide)
        tresor_xts_decrypt_128_vaes256(NULL, tweak, in, out, PAGE_BLOCKS, 0);
    else if (encrypt)
        tresor_xts_encrypt_128_aesni(NULL, tweak, in, out, PAGE_BLOCKS, 0);
    else
        tresor_xts_decrypt_128_aesni(NULL, tweak, in, out, PAGE_BLOCKS, 0);
    __asm__ volatile("xrstor64 %0" : : "m"(guest_vectors), "a"(vectors), "d"(0));
    wipe_and_flush(guest_vectors, SAVE_SIZE_AVX);
    if (xcr0 & XCR0_AVX512)
        wipe_and_flush(guest_vectors, SAVE_SIZE_AVX512);
    if (avx_is_off)
        write_xcr0(xcr0);
}

void cipher_encrypt(uint64_t address, const void *in, void *out)
{
    run(true, address, in, out);
}

void cipher_decrypt(uint64_t address, const void *in, void *out)
{
    run(false, address, in, out);
}

void cipher_abandon(void)
{
    wipe_and_flush(guest_vectors, sizeof guest_vectors);
}

/* IEEE 1619, annex B, vector 1: zeros under a key of zeros. It spans both halves of a vector. */
static bool gives_known_answer(void)
{
    static const uint8_t zeros[TRESOR_KEY_SIZE],
        answer[] = {0x91, 0x7c, 0xf6, 0x9e, 0xbd, 0x68, 0xb2, 0xec, 0x9b, 0x9f, 0xe9,
                    0xa3, 0xea, 0xdd, 0xa6, 0x92, 0xcd, 0x43, 0xd2, 0xf5, 0x95, 0x98,
                    0xed, 0x85, 0x8c, 0x02, 0xc2, 0x65, 0x2f, 0xbf, 0x92, 0x2e};
    uint8_t page[PAGE_SIZE] = {0};

    tresor_set_key(zeros);
    cipher_encrypt(0, page, page);
    bool encrypts = !memcmp(page, answer, sizeof answer);
    cipher_decrypt(0, page, page);
    return encrypts && !memcmp(page, zeros, sizeof zeros);
}

void cipher_start(void)
{
    struct cpuid more = cpuid(CPUID_STRUCTURED);

    if (~cpuid(CPUID_FEATURES).ecx & (ECX_NEEDED | CPUID_ECX_XSAVE))
        refuse("the CPU lacks AES-NI, PCLMULQDQ or AVX", 0);
    wide = more.ebx & EBX_WIDE && !(~more.ecx & ECX_WIDE);
    if (!gives_known_answer())
        refuse("the CPU computes AES wrongly", 0);
}

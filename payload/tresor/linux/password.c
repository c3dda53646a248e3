/* From a password to the register key. What is not in `scratch` is on the task's stack. */
#include "module.h"

#include <crypto/hmac.h>
#include <crypto/sha2.h>
#include <crypto/utils.h>
#include <linux/ctype.h>

#define PAPER_ITERATIONS 2000
#define SALT_MIN         16

static char *kdf = "pbkdf2";
module_param(kdf, charp, 0444);
MODULE_PARM_DESC(kdf, "pbkdf2, or `paper` for 2000 rounds of SHA-256 with no salt");

static char *salt = "";
module_param(salt, charp, 0444);
MODULE_PARM_DESC(salt, "for pbkdf2: 16 or more characters of this machine's own, such as a UUID");

static unsigned int iterations = 600000;
module_param(iterations, uint, 0444);
MODULE_PARM_DESC(iterations, "for pbkdf2; 600000 by default");

/* HMAC (RFC 2104), with each padded key hashed once. The Crypto API's would use the heap. */
struct hmac {
    struct sha256_state inner, outer;
};

static struct {
    struct hmac keyed, running;
    u8 block[SHA256_BLOCK_SIZE], mac[SHA256_DIGEST_SIZE], key[TRESOR_KEY_SIZE];
} WIPED_ALONE scratch;
static DEFINE_MUTEX(deriving);

static bool as_paper(void)
{
    return !strcmp(kdf, "paper");
}

int password_check_settings(void)
{
    if (as_paper())
        return 0;
    if (strcmp(kdf, "pbkdf2") || !iterations || strlen(salt) < SALT_MIN) {
        pr_err("a password needs kdf=paper, or iterations above 0 and a salt= of %d characters\n",
               SALT_MIN);
        return -EINVAL;
    }
    return 0;
}

static void derive_as_paper(const char *password, size_t size, u8 *key)
{
    sha256(password, size, key);
    for (int i = 1; i < PAPER_ITERATIONS; i++)
        sha256(key, SHA256_DIGEST_SIZE, key);
}

static void hash_padded_key(struct sha256_state *state, const char *key, size_t size, u8 padding)
{
    u8 *block = memset(scratch.block, 0, SHA256_BLOCK_SIZE);

    if (size > SHA256_BLOCK_SIZE)
        sha256(key, size, block);
    else
        memcpy(block, key, size);
    for (int i = 0; i < SHA256_BLOCK_SIZE; i++)
        block[i] ^= padding;
    sha256_init(state);
    sha256_update(state, block, SHA256_BLOCK_SIZE);
}

static void finish_hmac(struct hmac *hmac, const void *rest, size_t size, u8 *mac)
{
    sha256_update(&hmac->inner, rest, size);
    sha256_final(&hmac->inner, mac);
    sha256_update(&hmac->outer, mac, SHA256_DIGEST_SIZE);
    sha256_final(&hmac->outer, mac);
}

/* RFC 8018, 5.2; the key is one block. */
static void derive_by_pbkdf2(const char *password, size_t size, u8 *key)
{
    const __be32 block_number = cpu_to_be32(1);

    hash_padded_key(&scratch.keyed.inner, password, size, HMAC_IPAD_VALUE);
    hash_padded_key(&scratch.keyed.outer, password, size, HMAC_OPAD_VALUE);
    scratch.running = scratch.keyed;
    sha256_update(&scratch.running.inner, salt, strlen(salt));
    finish_hmac(&scratch.running, &block_number, sizeof(block_number), scratch.mac);
    memcpy(key, scratch.mac, sizeof(scratch.mac));
    for (unsigned int i = 1; i < iterations; i++) {
        scratch.running = scratch.keyed;
        finish_hmac(&scratch.running, scratch.mac, sizeof(scratch.mac), scratch.mac);
        crypto_xor(key, scratch.mac, sizeof(scratch.mac));
        cond_resched();
    }
}

static bool is_typable(const char *text, size_t size)
{
    if (size < PASSWORD_MIN || size > PASSWORD_MAX)
        return false;
    for (size_t i = 0; i < size; i++)
        if (!isascii(text[i]) || !isprint(text[i]))
            return false;
    return true;
}

noinline int password_submit(const char *text, size_t size)
{
    if (password_check_settings())
        return -EINVAL;
    if (!is_typable(text, size)) {
        pr_crit("a password has %d to %d printable ASCII characters\n", PASSWORD_MIN, PASSWORD_MAX);
        return -EINVAL;
    }

    guard(mutex)(&deriving);
    if (as_paper())
        derive_as_paper(text, size, scratch.key);
    else
        derive_by_pbkdf2(text, size, scratch.key);
    int error = key_set(scratch.key);
    wipe(&scratch, sizeof(scratch));
    return error;
}

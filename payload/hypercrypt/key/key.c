#include "payload/hypercrypt/key/key.h"

#include <bearssl.h>

#include "firmware/boot/long_mode.h"
#include "firmware/cpu/cache.h"
#include "firmware/cpu/rdrand.h"
#include "firmware/drivers/console.h"
#include "firmware/drivers/ps2.h"
#include "firmware/drivers/tpm_port.h"
#include "firmware/lib/keymap.h"
#include "firmware/lib/string.h"
#include "firmware/platform/clock.h"
#include "payload/hypercrypt/boot.h"
#include "payload/tpm/tpm.h"
#include "payload/tresor/tresor.h"

#define ENDORSEMENT_KEY 0x81010001 /* TCG EK Credential Profile: the RSA 2048 key */
#define STACK_SIZE      0x4000

#define PASSWORD_LEAST 8
#define ITERATIONS     20000

/* Linux's input-event-codes.h, and what those keys give on a US keyboard. */
#define KEY_LEFT_SHIFT  42
#define KEY_RIGHT_SHIFT 54
static const char layout[2][59] = {
    "\0\0001234567890-=\b\0qwertyuiop[]\n\0asdfghjkl;'`\0\\zxcvbnm,./\0*\0 ",
    "\0\0!@#$%^&*()_+\b\0QWERTYUIOP{}\n\0ASDFGHJKL:\"~\0|ZXCVBNM<>?\0*\0 ",
};

/* All that ever sees the key or what it comes from. */
struct {
    _Alignas(16) uint8_t stack[STACK_SIZE];
    uint8_t key[TRESOR_KEY_SIZE];
    struct typed_line password;
} hypercrypt_scratch;

/* The session is salted to the endorsement key, so a probe that listens on the bus learns nothing.
 */
static uintptr_t from_tpm(void *key)
{
    struct tpm tpm = {
        .exchange = tpm_port_exchange, .random = rdrand_fill, .pause = clock_delay_us};
    struct tpm_salt_key salt_key = {.handle = ENDORSEMENT_KEY};
    struct tpm_session session;
    struct tpm_reader public;

    if (!tpm_port_open(0))
        refuse("there is no TPM to make the key; use a password", 0);
    if (!tpm_read_public(&tpm, &(struct tpm_entity){.handle = ENDORSEMENT_KEY}, &public) ||
        public.size < TPM_RSA_SIZE)
        refuse("the TPM has no RSA endorsement key; use a password", 0);
    memcpy(salt_key.modulus, public.data + public.size - TPM_RSA_SIZE, TPM_RSA_SIZE);
    bool made =
        tpm_open_session(&tpm, &salt_key, TPM_SE_HMAC, &session) && tpm_get_random(&session, key);
    tpm_close_session(&session);
    tpm_port_close();
    if (!made)
        refuse("the TPM gave no random numbers: error #", tpm.error);
    return 0;
}

static void read_line(struct typed_line *line)
{
    struct keymap us = {0};
    struct typing typing = {0};
    struct key_event event;

    for (size_t plane = 0; plane < ARRAY_SIZE(layout); plane++) {
        for (size_t code = 0; code < sizeof layout[plane]; code++)
            us.symbols[plane][code] = keymap_ascii_symbol(layout[plane][code]);
        us.symbols[plane][KEY_LEFT_SHIFT] = us.symbols[plane][KEY_RIGHT_SHIFT] = SYMBOL_SHIFT;
    }
    wipe(line, sizeof *line);
    while (!(ps2_poll(&event) && keymap_type_key(&us, &typing, event, line)))
        ;
}

/* PBKDF2 with HMAC-SHA-256 (RFC 8018, 5.2), for a key of one block. */
static void derive(const uint8_t *password, size_t size, uint64_t salt, uint8_t *key)
{
    uint8_t block[br_sha256_SIZE] = {[sizeof salt + 3] = 1};
    br_hmac_key_context keyed;
    br_hmac_context hmac;

    memcpy(block, &salt, sizeof salt);
    br_hmac_key_init(&keyed, &br_sha256_vtable, password, size);
    for (unsigned round = 0; round < ITERATIONS; round++) {
        br_hmac_init(&hmac, &keyed, 0);
        br_hmac_update(&hmac, block, round ? sizeof block : sizeof salt + 4);
        br_hmac_out(&hmac, block);
        for (size_t i = 0; i < sizeof block; i++)
            key[i] ^= block[i];
    }
}

static uintptr_t from_password(void *key)
{
    struct typed_line *password = &hypercrypt_scratch.password;

    ps2_start();
    for (;;) {
        console_write("hypercrypt: password: ");
        read_line(password);
        console_write("\n");
        if (password->excess)
            say("a password has at most # characters", TYPED_LINE_SIZE);
        else if (password->size < PASSWORD_LEAST)
            say("a password needs at least # characters", PASSWORD_LEAST);
        else
            break;
    }
    hypercrypt_status.salt = __builtin_ia32_rdtsc();
    derive(password->text, password->size, hypercrypt_status.salt, key);
    return 0;
}

void key_make(void)
{
    call_on_stack(boot.options.password ? from_password : from_tpm, hypercrypt_scratch.key,
                  hypercrypt_scratch.stack + STACK_SIZE);
}

void key_load(void)
{
    tresor_set_key(hypercrypt_scratch.key);
}

void key_forget(void)
{
    wipe_and_flush(&hypercrypt_scratch, sizeof hypercrypt_scratch);
}

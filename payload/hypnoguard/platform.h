/*
 * The line between the unlock logic, which touches no hardware, and the machine. The payload
 * implements the platform's half on bare metal, and tests implement it on the host.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "firmware/lib/key.h"

#define HG_SESSION_KEY_SIZE 32 /* a cipher with a shorter key takes the first bytes */
#define HG_SEALING_KEY_SIZE 32
#define HG_WRAPPED_KEY_SIZE 256 /* RSA-2048 OAEP with SHA-256 and no label */

struct hg_enrolment;

/* What the platform provides. */

/* Sends a command and overwrites it with the reply. Returns the reply's size, or 0 on failure. */
size_t hg_tpm_exchange(uint8_t *buffer, size_t command_size, size_t capacity);

/* Waits, before a busy TPM is asked again. */
void hg_pause(uint32_t microseconds);

/* Fills a buffer from the CPU's generator. */
bool hg_random(void *buffer, size_t size);

/* Shows ASCII text on the screen and the serial port. */
void hg_say(const char *text);

/* Each returns at once, with false if nothing has come. */
bool hg_poll_key(struct key_event *event);
bool hg_poll_serial(char *received);

/*
 * Authenticates this sleep's header and chunk table. Returns the wrapped session key, or NULL if
 * they are not authentic or come from another sleep. USB keyboards work only after this call.
 */
const uint8_t *hg_accept_header(const uint8_t sealing_key[HG_SEALING_KEY_SIZE],
                                uint64_t sleep_count);

/* Decrypts RAM. If any tag is wrong, it zeroes all of that RAM and returns false. */
bool hg_unseal_ram(const uint8_t session_key[HG_SESSION_KEY_SIZE]);

/* What the unlock logic provides. The platform wipes all stacks and variables after each call. */

struct hg_sleep_keys {
    uint8_t session_key[HG_SESSION_KEY_SIZE];
    uint8_t wrapped_key[HG_WRAPPED_KEY_SIZE];
    uint64_t sleep_count;
};

/*
 * Before a sleep, at locality 0, once Linux has shut the TPM down. `loader_digest` is the SHA-256
 * of the measured bytes as they lie in RAM. Returns NULL, or the reason to refuse the sleep.
 */
const char *hg_make_sleep_keys(const struct hg_enrolment *enrolment,
                               const uint8_t loader_digest[32], struct hg_sleep_keys *keys);

/* After the launch, at locality 2: the whole dialogue. Returns true only if Linux may resume. */
bool hg_unlock(const struct hg_enrolment *enrolment);

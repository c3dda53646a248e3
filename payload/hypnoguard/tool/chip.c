#include "payload/hypnoguard/tool/chip.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "payload/hypnoguard/tool/fail.h"

struct chip chip;
static int device = -1;

/* The kernel and swtpm both give a reply in one piece. */
static size_t exchange(uint8_t *buffer, size_t command_size, size_t capacity)
{
    if (write(device, buffer, command_size) != (ssize_t)command_size)
        return 0;
    ssize_t size = read(device, buffer, capacity);
    return size < 0 ? 0 : size;
}

static bool kernel_random(void *buffer, size_t size)
{
    return getrandom(buffer, size, 0) == (ssize_t)size;
}

static void pause_for(uint32_t microseconds)
{
    usleep(microseconds);
}

static int open_device(const char *path)
{
    struct stat about;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (stat(path, &about))
        return -1;
    if (S_ISCHR(about.st_mode))
        return open(path, O_RDWR);
    if (!S_ISSOCK(about.st_mode) || strlen(path) >= sizeof address.sun_path)
        fail(BAD_INPUT, "%s is neither a TPM device nor a socket with a short enough path", path);
    strcpy(address.sun_path, path);
    int peer = socket(AF_UNIX, SOCK_STREAM, 0);
    return connect(peer, (struct sockaddr *)&address, sizeof address) ? -1 : peer;
}

void must(bool done)
{
    uint32_t error = chip.tpm.error, command = chip.tpm.failed_command;
    if (done)
        return;
    if (error == TPM_NO_REPLY)
        fail(BROKEN, "the TPM does not answer command 0x%x", command);
    if (error == TPM_MALFORMED || error == TPM_NOT_AUTHENTIC)
        fail(BROKEN, "the TPM's reply to command 0x%x is not authentic", command);
    if (error == TPM_NO_RANDOMNESS)
        fail(BROKEN, "the kernel gives no random numbers");
    if (error == TPM_STAYS_BUSY)
        fail(BROKEN, "the TPM stays too busy for command 0x%x; try again later", command);
    if (error == TPM_NO_SHA256_BANK)
        fail(BROKEN, "the TPM has no SHA-256 bank for PCR 17, so nothing could unlock it; "
                     "the firmware's setup may be able to switch that bank on");
    if (error == TPM_RC_NV_SPACE)
        fail(BROKEN, "the TPM has no room for an enrolment");
    if ((error & TPM_RC_FMT1_MASK) == TPM_RC_BAD_AUTH)
        fail(BROKEN, "the TPM has an owner or endorsement password, which this tool cannot give");
    fail(BROKEN, "the TPM refused command 0x%x with error 0x%x", command, error);
}

bool look_up(struct tpm_entity *entity, struct tpm_reader *public)
{
    if (tpm_read_public(&chip.tpm, entity, public))
        return true;
    must((chip.tpm.error & TPM_RC_FMT1_MASK) == TPM_RC_HANDLE);
    chip.tpm.error = TPM_RC_SUCCESS;
    return false;
}

void unload_key(void)
{
    uint32_t handle = chip.loaded.handle;
    chip.loaded.handle = 0;
    must(tpm_flush(&chip.tpm, handle));
}

void install_key(uint32_t hierarchy, const struct tpm_writer *template, const uint8_t *secret,
                 struct tpm_entity *key)
{
    struct tpm_session *session = chip.owner.handle ? &chip.owner : NULL;
    must(tpm_create_primary(&chip.tpm, session, hierarchy, template, secret, &chip.loaded));
    must(tpm_evict_control(&chip.tpm, session, &chip.loaded, key->handle));
    memcpy(key->name, chip.loaded.name, TPM_NAME_SIZE);
    unload_key();
}

static void find_endorsement_key(void)
{
    uint8_t bytes[512];
    struct tpm_writer expected = TPM_WRITER(bytes);
    struct tpm_reader public;
    chip.endorsement_key.handle = chip.salt_key.handle = ENDORSEMENT_KEY;
    tpm_put_endorsement_key(&expected, (uint8_t[TPM_RSA_SIZE]){0});
    if (!look_up(&chip.endorsement_key, &public)) {
        install_key(TPM_RH_ENDORSEMENT, &expected, NULL, &chip.endorsement_key);
        must(tpm_read_public(&chip.tpm, &chip.endorsement_key, &public));
    }
    size_t head = expected.size - TPM_RSA_SIZE;
    if (public.size != expected.size || memcmp(public.data, bytes, head))
        fail(BROKEN, "the TPM's key 0x%x is not a standard endorsement key", ENDORSEMENT_KEY);
    memcpy(chip.salt_key.modulus, public.data + head, TPM_RSA_SIZE);
}

void open_chip(const char *path)
{
    if (device >= 0)
        return;
    device = open_device(path);
    if (device < 0)
        fail(BROKEN, "there is no TPM at %s: %s", path, strerror(errno));
    chip.tpm.exchange = exchange;
    chip.tpm.random = kernel_random;
    chip.tpm.pause = pause_for;
    find_endorsement_key();
    must(tpm_open_session(&chip.tpm, &chip.salt_key, TPM_SE_HMAC, &chip.owner));
}

void open_policy_session(void)
{
    tpm_close_session(&chip.policy);
    must(tpm_open_session(&chip.tpm, &chip.salt_key, TPM_SE_POLICY, &chip.policy));
}

void close_chip(void)
{
    if (chip.loaded.handle)
        tpm_flush(&chip.tpm, chip.loaded.handle);
    tpm_close_session(&chip.policy);
    tpm_close_session(&chip.owner);
    explicit_bzero(&chip, sizeof chip);
}

void fresh_secret(uint8_t secret[TPM_DIGEST_SIZE])
{
    uint8_t from_kernel[TPM_DIGEST_SIZE];
    must(tpm_get_random(&chip.owner, secret));
    if (!kernel_random(from_kernel, sizeof from_kernel))
        fail(BROKEN, "the kernel gives no random numbers");
    tpm_hash_extend(secret, from_kernel, sizeof from_kernel);
}

#include "payload/hypnoguard/tool/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "payload/hypnoguard/tool/direct.h"
#include "payload/hypnoguard/tool/fail.h"
#include "payload/hypnoguard/tool/options.h"
#include "payload/hypnoguard/tool/volume.h"

#define FILE_NAME  "enrolment"
#define DRAFT_NAME "enrolment.new"
#define FILE_SIZE  8192 /* the record, zeros, and the SHA-256 of both */
#define SUM_OFFSET (FILE_SIZE - TPM_DIGEST_SIZE)
#define NO_FOLDER  (-1)

_Static_assert(sizeof(struct record) <= SUM_OFFSET, "the record outgrew its file");

static int folder = NO_FOLDER;
static const char *folder_name;

/* The enrolled payload of each slot. */
static const char *const payload_names[] = {"payload.0", "payload.1"};

void open_store(const char *directory, bool create)
{
    folder_name = directory;
    if (directory == default_directory && access(DEFAULT_DIRECTORY "/" FILE_NAME, F_OK) &&
        !is_on_encrypted_volume(access(directory, F_OK) ? DEFAULT_PARENT : directory))
        fail(BROKEN, "an encrypted volume is not mounted at or above " DEFAULT_PARENT "; mount "
                     "one, or name an encrypted place with --directory");
    if (create && mkdir(directory, 0700) && errno != EEXIST)
        fail_on_file(BAD_INPUT, "create", directory);
    folder = open(directory, O_RDONLY | O_DIRECTORY);
    if (folder == NO_FOLDER && errno == ENOENT)
        return;
    if (folder == NO_FOLDER || flock(folder, LOCK_EX))
        fail_on_file(BAD_INPUT, "open", directory);
}

bool load_record(struct record *record)
{
    struct direct_buffer buffer;
    uint8_t sum[TPM_DIGEST_SIZE];
    if (folder == NO_FOLDER)
        return false;
    int file = openat(folder, FILE_NAME, O_RDONLY);
    if (file < 0 && errno == ENOENT)
        return false;
    if (file < 0)
        fail_on_file(BROKEN, "open the enrolment in", folder_name);
    size_t size = read_direct(file, "the enrolment file", &buffer);
    close(file);

    tpm_hash(buffer.bytes, size < SUM_OFFSET ? size : SUM_OFFSET, sum);
    if (size != FILE_SIZE || !tpm_same_digest(sum, buffer.bytes + SUM_OFFSET))
        fail(BROKEN, "the enrolment in %s is damaged; remove it and enrol again", folder_name);
    memcpy(record, buffer.bytes, sizeof *record);
    if (record->format != RECORD_FORMAT)
        fail(BAD_INPUT, "the enrolment in %s has format %u, and this tool reads format %d",
             folder_name, record->format, RECORD_FORMAT);
    return true;
}

void require_record(struct record *record)
{
    if (!load_record(record))
        fail(BAD_INPUT, "there is no enrolment in %s; run hypnoguard enrol", folder_name);
}

struct image *load_enrolled_image(const struct record *record)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder_name, payload_names[!!record->slot]);
    return access(path, F_OK) ? NULL : load_image(path);
}

static void save_image(const struct image *image, const char *name)
{
    int file = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
    if (file < 0 || write(file, image->bytes, image->size) != image->size || fsync(file) ||
        close(file))
        fail_on_file(BROKEN, "write in", folder_name);
}

void save_record(const struct record *record, const struct image *image)
{
    struct direct_buffer buffer = {0};
    save_image(image, payload_names[record->slot]);
    memcpy(buffer.bytes, record, sizeof *record);
    tpm_hash(buffer.bytes, SUM_OFFSET, buffer.bytes + SUM_OFFSET);
    int file = openat(folder, DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
    if (file < 0)
        fail_on_file(BROKEN, "write in", folder_name);
    write_direct(file, "the enrolment file", &buffer, FILE_SIZE);
    if (close(file) || renameat(folder, DRAFT_NAME, folder, FILE_NAME) || fsync(folder))
        fail_on_file(BROKEN, "write in", folder_name);
    unlinkat(folder, payload_names[!record->slot], 0);
}

void delete_record(void)
{
    if (folder == NO_FOLDER)
        return;
    unlinkat(folder, DRAFT_NAME, 0);
    unlinkat(folder, payload_names[0], 0);
    unlinkat(folder, payload_names[1], 0);
    if ((unlinkat(folder, FILE_NAME, 0) && errno != ENOENT) || fsync(folder))
        fail_on_file(BROKEN, "remove the enrolment from", folder_name);
}

#pragma once
#include <stdbool.h>

#include "payload/hypnoguard/linux/abi.h"

#ifndef DEFAULT_PARENT /* The Debian package has its own. */
#define DEFAULT_PARENT "/mnt/vault"
#endif
#define DEFAULT_DIRECTORY DEFAULT_PARENT "/hypnoguard"
#define DEFAULT_IMAGE     "/usr/lib/hypnoguard/hypnoguard.bin"
#define DEFAULT_THRESHOLD 10
#define NOT_GIVEN         (-1)

/* Which options a command takes, beside --directory, --tpm and --image. */
enum option_group {
    ENROLMENT_OPTIONS = 1,
    ARM_OPTIONS = 2,
    STATUS_OPTIONS = 4,
    EXPORT_OPTIONS = 8,
};

struct options {
    const char *directory, *tpm, *image, *key, *challenge;
    int threshold, deletion_passwords;
    bool json;
    struct hg_settings settings;
};

/* An option that was not given points at its default. */
extern const char usage[], default_directory[], default_image[];

struct options parse_options(const char *command, unsigned groups, char **words);

const char *cipher_name(unsigned cipher);
const char *scope_name(unsigned scope);

#include "payload/hypnoguard/tool/volume.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* cryptsetup names the kind of each mapping in its UUID. Its other kinds do not encrypt. */
static bool encrypts(int device)
{
    char uuid[sizeof "CRYPT-PLAIN"] = "";
    int file = openat(device, "dm/uuid", O_RDONLY);
    if (file < 0)
        return false;
    bool named = read(file, uuid, sizeof uuid - 1) > 0;
    close(file);
    return named && (!strcmp(uuid, "CRYPT-PLAIN") || !strncmp(uuid, "CRYPT-LUKS", 10));
}

/* `name` is a block device's folder in sysfs. */
static bool is_encrypted(int parent, const char *name)
{
    int device = openat(parent, name, O_RDONLY | O_DIRECTORY);
    bool encrypted = encrypts(device);
    DIR *below = encrypted ? NULL : fdopendir(openat(device, "slaves", O_RDONLY | O_DIRECTORY));
    close(device);
    if (!below)
        return encrypted;
    for (struct dirent *entry; (entry = readdir(below));)
        if (entry->d_name[0] != '.' && !(encrypted = is_encrypted(dirfd(below), entry->d_name)))
            break;
    closedir(below);
    return encrypted;
}

bool is_on_encrypted_volume(const char *path)
{
    struct stat about;
    char device[sizeof "/sys/dev/block/4294967295:4294967295"];
    if (stat(path, &about))
        return false;
    snprintf(device, sizeof device, "/sys/dev/block/%u:%u", major(about.st_dev),
             minor(about.st_dev));
    return is_encrypted(AT_FDCWD, device);
}

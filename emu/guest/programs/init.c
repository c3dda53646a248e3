/*
 * The initramfs's only program. It loads the disk drivers, lays RAM over the read-only root disk,
 * starts the other CPUs and becomes the agent. A failure ends it, and the kernel's panic then ends
 * the run.
 */
#include <dirent.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "common.h"

#define ROOT_DISK "/dev/vda"

static void mount_new(const char *source, const char *target, const char *type, unsigned flags,
                      const char *options)
{
    mkdir(target, 0755);
    must(mount(source, target, type, flags, options), target);
}

/* Their names sort in load order. */
static void load_modules(void)
{
    struct dirent **entries;
    must(chdir("/modules"), "/modules");
    int count = must(scandir(".", &entries, NULL, alphasort), "/modules");
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (name[0] == '.')
            continue;
        int fd = must(open(name, O_RDONLY), name);
        /* A driver whose CPU feature is absent refuses; one that is needed is missed below. */
        if (syscall(SYS_finit_module, fd, "", 0))
            warn("%s", name);
        close(fd);
        unlink(name);
    }
}

static void start_other_cpus(void)
{
    glob_t found;
    glob("/sys/devices/system/cpu/cpu[1-9]*/online", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int fd = must(open(found.gl_pathv[i], O_WRONLY), found.gl_pathv[i]);
        must(write(fd, "1", 1), found.gl_pathv[i]);
        close(fd);
    }
}

int main(void)
{
    mount_new("dev", "/dev", "devtmpfs", 0, NULL);
    load_modules();
    mount_new(ROOT_DISK, "/disk", "ext4", MS_RDONLY, NULL);
    mkdir("/files", 0755);
    mkdir("/scratch", 0755);
    mount_new("root", "/new", "overlay", MS_NOATIME,
              "lowerdir=/disk,upperdir=/files,workdir=/scratch");
    must(chdir("/new"), "/new");
    mount_new("dev", "dev", "devtmpfs", 0, NULL);
    mount_new("proc", "proc", "proc", 0, NULL);
    mount_new("sys", "sys", "sysfs", 0, NULL);
    must(mount(".", "/", NULL, MS_MOVE, NULL), "moving the root");
    must(chroot("."), "chroot");
    must(symlink("/proc/self/fd", "/dev/fd"), "/dev/fd");
    must(symlink("fd/0", "/dev/stdin"), "/dev/stdin");
    must(symlink("fd/1", "/dev/stdout"), "/dev/stdout");
    must(symlink("fd/2", "/dev/stderr"), "/dev/stderr");
    start_other_cpus();
    execl("/usr/local/bin/coldbench-agent", "agent", NULL);
    err(1, "agent");
}

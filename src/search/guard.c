#include "search/guard.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "base/vec.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LINK_LIMIT = 40 }; /* as in Linux */

/* From <linux/magic.h>, which musl lacks. */
enum { PROC_FILE_SYSTEM = 0x9fa0, SYS_FILE_SYSTEM = 0x62656572 };

struct file_id {
    dev_t device;
    ino_t inode;
};

struct file_guard {
    const struct settings *settings;
    VEC(struct file_id) forbidden;
};

static void forbid(struct file_guard *guard, const struct stat *status)
{
    VEC_PUSH(&guard->forbidden) = (struct file_id){status->st_dev, status->st_ino};
}

void file_guard_add_report(struct file_guard *guard, const struct stat *report)
{
    forbid(guard, report);
}

struct file_guard *file_guard_create(const struct settings *settings)
{
    static const char *const directories[] = {"/proc", "/dev", "/sys"};
    struct file_guard *guard = memory_zeroed(1, sizeof *guard);
    guard->settings = settings;
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        struct stat status;
        if (stat(directories[i], &status) == 0)
            forbid(guard, &status);
    }
    return guard;
}

void file_guard_free(struct file_guard *guard)
{
    if (guard)
        VEC_FREE(&guard->forbidden);
    free(guard);
}

bool file_guard_forbids_entry(const struct file_guard *guard, const struct stat *entry)
{
    for (size_t i = 0; guard && i < guard->forbidden.count; i++)
        if (guard->forbidden.items[i].inode == entry->st_ino &&
            guard->forbidden.items[i].device == entry->st_dev)
            return true;
    return false;
}

/* If the path is below one of the directories, returns the length of that directory, and else 0. */
static size_t directory_length(const char *path, const char *const *directories, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(directories[i]);
        while (length > 0 && directories[i][length - 1] == '/')
            length--;
        if (length > 0 && strncmp(path, directories[i], length) == 0 && path[length] == '/')
            return length;
    }
    return 0;
}

/* Resolves a path one component at a time, as realpath does not reveal the directories that it
 * passes through. */
struct path_walk {
    /* The part walked so far. Its links are resolved, except in a prefix that the user named. */
    char done[PATH_MAX];
    char rest[PATH_MAX];
    dev_t device;
};

static bool start_walk(struct path_walk *walk, const struct settings *settings, const char *path)
{
    size_t chosen = directory_length(path, settings->search_directories.items,
                                     settings->search_directories.count);
    if (chosen == 0)
        chosen = directory_length(path, settings->debug_directories.items,
                                  settings->debug_directories.count);
    char here[PATH_MAX] = "";
    if (chosen == 0 && *path != '/' && !getcwd(here, sizeof here))
        return false;
    walk->device = 0;
    return snprintf(walk->done, PATH_MAX, "%.*s", (int)chosen, path) < PATH_MAX &&
           snprintf(walk->rest, PATH_MAX, "%s/%s", here, path + chosen) < PATH_MAX;
}

/* `done` ends in a link. Takes that off, and makes `rest` the link's target followed by `next`. */
static bool follow_link(struct path_walk *walk, const char *next)
{
    char target[PATH_MAX];
    ssize_t length = readlink(walk->done, target, sizeof target);
    if (length <= 0 || (size_t)length + strlen(next) >= sizeof target)
        return false;
    memcpy(target + length, next, strlen(next) + 1);
    memcpy(walk->rest, target, strlen(target) + 1);
    char *end = *target == '/' ? walk->done : strrchr(walk->done, '/');
    *end = '\0';
    return true;
}

/* procfs and sysfs can be mounted anywhere, as they are in a container's root. */
static bool enters_procfs_or_sysfs(struct path_walk *walk, const struct stat *status)
{
    struct statfs system;
    bool is_new_mount = status->st_dev != walk->device;
    walk->device = status->st_dev;
    return is_new_mount && statfs(walk->done, &system) == 0 &&
           (system.f_type == PROC_FILE_SYSTEM || system.f_type == SYS_FILE_SYSTEM);
}

/* A path that we cannot resolve is forbidden, unless stat fails too, as then it cannot be
 * opened. */
bool file_guard_forbids_path(const struct file_guard *guard, const char *path)
{
    struct stat status;
    if (!guard || stat(path, &status) != 0)
        return false;
    struct path_walk walk;
    if (!start_walk(&walk, guard->settings, path))
        return true;
    unsigned link_count = 0;
    for (const char *name = walk.rest; *(name += strspn(name, "/"));) {
        int length = (int)strcspn(name, "/");
        size_t used = strlen(walk.done);
        if (snprintf(walk.done + used, PATH_MAX - used, "/%.*s", length, name) >=
                (int)(PATH_MAX - used) ||
            lstat(walk.done, &status) != 0)
            return true;
        name += length;
        if (S_ISLNK(status.st_mode)) {
            if (++link_count > LINK_LIMIT || !follow_link(&walk, name))
                return true;
            name = walk.rest;
        } else if (file_guard_forbids_entry(guard, &status) ||
                   enters_procfs_or_sysfs(&walk, &status)) {
            return true;
        }
    }
    return false;
}

#include "cache/folder.h"

#include "base/c_string.h"
#include "base/checksum.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/index/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FOLDER_NAME "fast-addr2line"
#define LOCK_FILE_NAME "writers.lock"
#define TAG_FILE_NAME "CACHEDIR.TAG"

/* Files whose sizes lie between two powers of two form a class, which has its own slots for
 * writers. */
enum { SMALLEST_CLASS_BITS = 20, SLOT_COUNT = 64 * CACHE_WRITER_LIMIT };

struct cache_key cache_key_of(const void *bytes, size_t size)
{
    struct cache_key key;
    snprintf(key.digits, sizeof key.digits, "%016" PRIx64, checksum_crc64(bytes, size));
    return key;
}

const char *cache_folder_default(struct arena *arena)
{
    const char *base = getenv("XDG_CACHE_HOME");
    if (base && base[0] == '/') /* The XDG specification says to ignore a relative path. */
        return arena_join_path(arena, base, FOLDER_NAME, NULL);
    const char *home = getenv("HOME");
    return home && home[0] == '/' ? arena_join_path(arena, home, ".cache", FOLDER_NAME) : NULL;
}

static bool folder_failed(const char *folder, int failure, struct error *error)
{
    return error_set(error, PROBLEM_CACHE_FOLDER_UNUSABLE, .subject = folder,
                     .error_number = failure);
}

bool cache_folder_check(const char *folder, struct error *error)
{
    struct stat status;
    if (stat(folder, &status) != 0)
        return folder_failed(folder, errno, error);
    if (!S_ISDIR(status.st_mode))
        return folder_failed(folder, ENOTDIR, error);
    if (status.st_uid != geteuid())
        return error_set(error, PROBLEM_CACHE_FOLDER_FOREIGN, .subject = folder);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(error, PROBLEM_CACHE_FOLDER_SHARED, .subject = folder);
    return true;
}

/* Root's folders, such as /tmp, count as everyone's. */
static bool is_another_users(const struct stat *status)
{
    return status->st_uid != geteuid() && status->st_uid != 0;
}

bool cache_folder_is_in_our_home(const char *folder, bool is_default, struct error *error)
{
    struct stat status;
    const char *home = getenv("HOME");
    const char *rest = folder;
    if (home && take_prefix(&rest, home) && (*rest == '/' || ends_with(home, "/")) &&
        stat(home, &status) == 0 && is_another_users(&status))
        return error_set(error, PROBLEM_CACHE_FOLDER_FOREIGN, .subject = home);

    /* XDG_CACHE_HOME or the chosen folder may be inherited from another user even if HOME is not,
     * so check who owns the nearest folder that exists. Skip that for a folder chosen with no sign
     * of a change of user: root in a container may pick a volume that has any owner. */
    bool may_be_inherited = is_default || getenv("SUDO_UID") ||
                            (home && stat(home, &status) == 0 && is_another_users(&status));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", *folder == '/' ? "" : "./", folder);
    for (char *end = strchr(path, '\0'); may_be_inherited && end && end > path;
         end = strrchr(path, '/')) {
        *end = '\0';
        if (stat(path, &status) == 0)
            return !is_another_users(&status) ||
                   error_set(error, PROBLEM_CACHE_FOLDER_FOREIGN, .subject = path);
    }
    return true;
}

/* Returns 0 or an errno value. */
static int make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST ? 0 : errno;
}

static int open_locks(const char *folder, struct arena *arena, struct error *error)
{
    int failure = make_folders(arena_copy_string(arena, folder));
    if (!failure && !cache_folder_check(folder, error))
        return -1;
    int locks = -1;
    if (!failure && faccessat(AT_FDCWD, folder, W_OK, AT_EACCESS) == 0)
        locks = open(arena_join_path(arena, folder, LOCK_FILE_NAME, NULL),
                     O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR);
    if (locks < 0)
        folder_failed(folder, failure ? failure : errno, error);
    return locks;
}

int cache_folder_open_locks(const char *folder, struct error *error)
{
    struct arena arena = {0};
    int locks = open_locks(folder, &arena, error);
    arena_free(&arena);
    return locks;
}

/* Each lock is on a byte of one empty file, so none can be left behind. The writers' slots come
 * first, and then a byte for each value of a key's first seven digits. */
static off_t byte_of_key(const char *digits)
{
    char start[8] = {0};
    memcpy(start, digits, sizeof start - 1);
    return SLOT_COUNT + strtol(start, NULL, 16);
}

static struct flock lock_on(off_t byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static bool take_lock(int locks, off_t byte, bool waits)
{
    struct flock lock = lock_on(byte);
    return fcntl(locks, waits ? F_OFD_SETLKW : F_OFD_SETLK, &lock) == 0;
}

static bool is_locked_by_another(int locks, off_t byte)
{
    struct flock lock = lock_on(byte);
    return fcntl(locks, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

static off_t first_slot_for(uint64_t dwarf_size)
{
    off_t slot = 0;
    for (uint64_t size = dwarf_size >> SMALLEST_CLASS_BITS; size > 1; size /= 2)
        slot += CACHE_WRITER_LIMIT;
    return slot;
}

bool cache_folder_has_free_slot(int locks, uint64_t dwarf_size, struct error *error)
{
    unsigned taken = 0;
    for (off_t slot = first_slot_for(dwarf_size); slot < SLOT_COUNT; slot++)
        taken += is_locked_by_another(locks, slot);
    return taken < CACHE_WRITER_LIMIT ||
           error_set(error, PROBLEM_CACHE_BUSY, .limit = CACHE_WRITER_LIMIT);
}

bool cache_folder_is_locked(int locks, const struct cache_key *key)
{
    return is_locked_by_another(locks, byte_of_key(key->digits));
}

bool cache_folder_lock(int locks, const struct cache_key *key, bool waits, struct error *error)
{
    return take_lock(locks, byte_of_key(key->digits), waits) ||
           error_set(error, PROBLEM_CACHE_CANNOT_LOCK, .error_number = errno);
}

bool cache_folder_take_slot(int locks, uint64_t dwarf_size, struct error *error)
{
    if (!cache_folder_has_free_slot(locks, dwarf_size, error))
        return false;
    for (off_t i = 0; i < CACHE_WRITER_LIMIT; i++)
        if (take_lock(locks, first_slot_for(dwarf_size) + i, false))
            return true;
    return error_set(error, PROBLEM_CACHE_BUSY, .limit = CACHE_WRITER_LIMIT);
}

enum file_role { FILE_FOREIGN, FILE_FINISHED, FILE_TEMPORARY };

static enum file_role role_of(const char *name)
{
    if (strspn(name, "0123456789abcdef") != CACHE_KEY_DIGITS)
        return FILE_FOREIGN;
    const char *rest = name + CACHE_KEY_DIGITS;
    if (!take_prefix(&rest, CACHE_ENTRY_SUFFIX) && !take_prefix(&rest, CACHE_REFUSAL_SUFFIX))
        return FILE_FOREIGN;
    if (!*rest)
        return FILE_FINISHED;
    bool is_temporary =
        strlen(rest) == strlen(INDEX_TEMPORARY_SUFFIX) &&
        strncmp(rest, INDEX_TEMPORARY_SUFFIX, strcspn(INDEX_TEMPORARY_SUFFIX, "X")) == 0;
    return is_temporary ? FILE_TEMPORARY : FILE_FOREIGN;
}

struct stored_file {
    const char *name;
    uint64_t size;
};

struct listing {
    VEC(struct stored_file) files;
    keyed_vec by_last_use;
    uint64_t total_size;
    struct arena arena;
};

static void add_to_listing(struct listing *listing, const char *name, const struct stat *status)
{
    uint64_t last_use =
        (uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec;
    VEC_PUSH(&listing->by_last_use) = (struct keyed){last_use, listing->files.count};
    VEC_PUSH(&listing->files) =
        (struct stored_file){arena_copy_string(&listing->arena, name), (uint64_t)status->st_size};
    listing->total_size += (uint64_t)status->st_size;
}

static void write_tag(int folder)
{
    static const char text[] = "Signature: 8a477f597d28d172789f06886806bc55\n"
                               "# This is " FOLDER_NAME "'s cache of indexes. It may be deleted.\n";
    int tag =
        openat(folder, TAG_FILE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (tag < 0)
        return;
    if (write(tag, text, strlen(text)) != (ssize_t)strlen(text))
        unlinkat(folder, TAG_FILE_NAME, 0);
    close(tag);
}

void cache_folder_tidy(const char *folder, int locks, uint64_t size_limit)
{
    DIR *directory = opendir(folder);
    if (!directory)
        return;
    struct listing listing = {0};
    bool has_foreign_files = false;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name;
        enum file_role role = role_of(name);
        has_foreign_files |= role == FILE_FOREIGN && strcmp(name, ".") != 0 &&
                             strcmp(name, "..") != 0 && strcmp(name, LOCK_FILE_NAME) != 0;
        struct stat status;
        if (role == FILE_TEMPORARY && !is_locked_by_another(locks, byte_of_key(name)))
            unlinkat(dirfd(directory), name, 0);
        else if (role == FILE_FINISHED &&
                 fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            add_to_listing(&listing, name, &status);
    }
    if (!has_foreign_files) /* An existing tag counts as foreign, so it is not written again. */
        write_tag(dirfd(directory));
    sort_keyed(listing.by_last_use.items, listing.by_last_use.count);
    for (size_t i = 0; i < listing.files.count && listing.total_size > size_limit; i++) {
        const struct stored_file *file = &listing.files.items[listing.by_last_use.items[i].value];
        unlinkat(dirfd(directory), file->name, 0);
        listing.total_size -= file->size;
    }
    VEC_FREE(&listing.files);
    VEC_FREE(&listing.by_last_use);
    arena_free(&listing.arena);
    closedir(directory);
}

/* Sets the mtime. The atime would not do: a backup sets it too, and many systems do not keep it. */
void cache_folder_mark_used(const char *path)
{
    utimensat(AT_FDCWD, path, NULL, 0);
}

bool cache_folder_has_room(int locks, uint64_t size)
{
    struct statvfs disk;
    return fstatvfs(locks, &disk) != 0 || disk.f_blocks == 0 ||
           (uint64_t)disk.f_bavail * disk.f_frsize >= size;
}

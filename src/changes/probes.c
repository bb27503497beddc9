#include "changes/probes.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/checksum.h"
#include "base/image.h"
#include "format/object.h"

#include <errno.h>
#include <fcntl.h>
#include <libiberty.h>
#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

uint64_t stamp_mix(uint64_t hash, uint64_t value)
{
    const uint64_t both[] = {hash, value};
    return checksum_crc64(both, sizeof both);
}

uint64_t stamp_mix_text(uint64_t hash, const char *text)
{
    return stamp_mix(hash, checksum_crc64(text, strlen(text)));
}

/* libdebuginfod keeps a file as ID/KIND, and sets its times whenever it is asked for it. */
static bool is_download(const char *path)
{
    enum { SHORTEST_ID = 16 };
    const char *kind = lbasename(path);
    size_t digits = 0;
    while (path + digits + 1 < kind && ISXDIGIT(kind[-2 - (ptrdiff_t)digits]))
        digits++;
    return digits >= SHORTEST_ID &&
           (strcmp(kind, "debuginfo") == 0 || strcmp(kind, "executable") == 0);
}

uint64_t file_state(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return 0;
    if (is_download(path))
        status.st_mtim = status.st_ctim = (struct timespec){0};
    /* Our right to read the file can change without a change to its stamp, as when we join a
     * group. */
    return stamp_mix(file_stamp(&status), faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0);
}

void file_wait_to_settle(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        usleep((useconds_t)(file_time_to_settle(&status) / 1000));
}

static uint64_t read_status(const struct probing *probing)
{
    struct stat status;
    return stat(probing->subject, &status) == 0 ? file_stamp(&status) : 0;
}

static uint64_t read_file(const struct probing *probing)
{
    return file_state(probing->subject);
}

/* A reproducible file system image gives different builds the same inode and times. So this adds
 * the build ID, or on a read-only disk a CRC. A .dwo or .dwp file needs neither, as it is matched
 * against its skeleton unit's DWO ID. */
static uint64_t read_lasting_file(const struct probing *probing)
{
    const char *path = probing->subject;
    uint64_t state = file_state(path);
    if (state == 0 || ends_with(path, ".dwo") || ends_with(path, ".dwp"))
        return state;
    struct arena arena = {0};
    const char *id = object_peek_build_id(path, &arena);
    struct statvfs disk;
    struct image image = {0};
    if (id)
        state = stamp_mix_text(state, id);
    else if (statvfs(path, &disk) == 0 && disk.f_flag & ST_RDONLY && image_map(&image, path) == 0)
        state = stamp_mix(state, checksum_crc32(0, image.data, image.size));
    image_close(&image);
    arena_free(&arena);
    return state;
}

static uint64_t read_real_path(const struct probing *probing)
{
    char *real = realpath(probing->subject, NULL);
    uint64_t hash = real ? stamp_mix_text(0, real) : 0;
    free(real);
    return hash;
}

static uint64_t read_mapping(const struct probing *probing)
{
    struct image image = {0};
    int failure = image_map(&image, probing->subject);
    image_close(&image);
    return (uint64_t)failure;
}

const struct probe probe_status = {.read = read_status};
const struct probe probe_file = {.read = read_file};
const struct probe probe_lasting_file = {.read = read_lasting_file};
const struct probe probe_real_path = {.read = read_real_path};
const struct probe probe_mapping = {.read = read_mapping};

bool stamps_add_file(struct stamps *stamps, const char *path)
{
    if (!stamps)
        return true;
    if (stamps->is_lasting) {
        file_wait_to_settle(path);
        stamps_add(stamps, &probe_lasting_file, NULL, path);
        return true;
    }
    errno = 0;
    uint64_t state = file_state(path);
    bool is_absent = state == 0 && errno == ENOENT;
    stamps_put(stamps, (struct stamp){&probe_file, .value = state}, path);
    return !is_absent;
}

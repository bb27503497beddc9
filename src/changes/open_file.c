#include "changes/open_file.h"

#include "base/arena.h"
#include "base/checksum.h"
#include "compress/unpack.h"
#include "format/object.h"

#include <string.h>
#include <sys/stat.h>

enum {
    SMALL_FILE_SIZE = 256 << 10, /* Up to this size, a CRC is cheap enough to take at once. */
    CHECKSUM_SIZE_LIMIT = 256 << 20,
};

static uint64_t crc_of(const struct image *image)
{
    return checksum_crc64(image->data, image->size);
}

struct open_file open_file_make(const struct image *image, const struct layout *layout)
{
    return (struct open_file){
        image,
        layout,
        image->status.st_mtim,
        image->status.st_ctim,
        .crc = image->size <= SMALL_FILE_SIZE ? crc_of(image) : 0,
        .has_crc = image->size <= SMALL_FILE_SIZE,
        .is_copied = image->reserved || image_is_packed(image),
    };
}

void open_file_take_checksum(struct open_file *file, const char *path)
{
    const struct image *image = file->image;
    if (file->has_crc || file->is_copied || file->layout->build_id ||
        image->size > CHECKSUM_SIZE_LIMIT)
        return;
    file->crc = crc_of(image);
    image_evict(image, image->data, image->size);
    struct stat status;
    file->has_crc = stat(path, &status) == 0 && file_stamp(&status) == file_stamp(&image->status);
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* The file is mapped again, because on overlayfs a write copies it to the upper layer under the
 * same inode, and an earlier mapping keeps the old bytes. */
static bool has_same_crc(const struct open_file *file, const char *path)
{
    struct image fresh = {0};
    bool is_same = crc_of(image_map(&fresh, path) == 0 ? &fresh : file->image) == file->crc;
    image_close(&fresh);
    return is_same;
}

/* The file has new times, but its old inode and size. */
static enum file_change judge_new_times(const struct open_file *file, const char *path,
                                        const struct stat *status)
{
    if (file->has_crc)
        return has_same_crc(file, path) ? FILE_UNCHANGED : FILE_OVERWRITTEN;

    struct arena arena = {0};
    const char *old = build_id_text(file->layout->build_id, file->layout->build_id_size, &arena);
    const char *now = old ? object_peek_build_id(path, &arena) : NULL;
    bool is_same = now && strstr(now, old);
    arena_free(&arena);
    if (is_same)
        return FILE_UNCHANGED;
    /* With the old mtime, the file probably just got a new mode or link. Reopening it is safe. */
    return !now && is_same_time(status->st_mtim, file->modified) ? FILE_REPLACED : FILE_OVERWRITTEN;
}

enum file_change open_file_check(struct open_file *file, const char *path)
{
    const struct image *image = file->image;
    struct stat status;
    bool is_in_place = stat(path, &status) == 0 && is_same_file(&status, &image->status);
    if (file->is_copied)
        return is_in_place && file_stamp(&status) == file_stamp(&image->status) ? FILE_UNCHANGED
                                                                                : FILE_REPLACED;
    /* Check the size first, since reading a truncated mapping faults. A file that is no longer at
     * its path can still be written under another name. */
    if ((is_in_place && status.st_size != image->status.st_size) || image_head_has_changed(image))
        return FILE_OVERWRITTEN;
    if (!is_in_place)
        return FILE_REPLACED;
    if (is_same_time(status.st_ctim, file->changed) && is_same_time(status.st_mtim, file->modified))
        return FILE_UNCHANGED;
    enum file_change change = judge_new_times(file, path, &status);
    if (change == FILE_UNCHANGED) {
        file->modified = status.st_mtim;
        file->changed = status.st_ctim;
    }
    return change;
}

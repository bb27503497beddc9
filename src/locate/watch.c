#include "locate/watch.h"

#include "base/arena.h"
#include "base/checksum.h"
#include "base/clock.h"
#include "compress/unpack.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum {
    SMALL_FILE_SIZE = 256 << 10, /* Up to this size, a CRC is cheap enough to take at once. */
    CHECKSUM_SIZE_LIMIT = 256 << 20,
};

struct watched_file {
    const char *path;
    const struct image *image;
    const struct layout *layout;
    struct timespec modified, changed; /* when it was last found to be unchanged */
    uint32_t crc;
    bool has_crc;
    bool is_copied; /* It is compressed, so nothing reads it in place. */
    bool is_in_use;
};

void watched_files_free(struct watched_files *files)
{
    VEC_FREE(&files->main);
    VEC_FREE(&files->split);
    VEC_FREE(&files->in_use);
}

static uint32_t crc_of(const struct image *image)
{
    return checksum_crc32(0, image->data, image->size);
}

static struct watched_file start_watching(const char *path, const struct image *image,
                                          const struct layout *layout)
{
    return (struct watched_file){
        path,
        image,
        layout,
        image->status.st_mtim,
        image->status.st_ctim,
        .crc = image->size <= SMALL_FILE_SIZE ? crc_of(image) : 0,
        .has_crc = image->size <= SMALL_FILE_SIZE,
        .is_copied = image->reserved || image_is_packed(image),
    };
}

void watched_files_add(struct watched_files *files, const char *path, const struct image *image,
                       const struct layout *layout)
{
    VEC_PUSH(&files->main) = start_watching(path, image, layout);
}

uint32_t watched_files_add_split(struct watched_files *files, const struct object *object)
{
    VEC_PUSH(&files->split) = start_watching(object->path, &object->image, &object->layout);
    return (uint32_t)files->split.count;
}

void watched_files_note_use(struct watched_files *files, uint32_t number)
{
    struct watched_file *file = &files->split.items[number - 1];
    if (!file->is_in_use)
        VEC_PUSH(&files->in_use) = number;
    file->is_in_use = true;
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* The file has new times, but its old size and first bytes. Judges the rest by the CRC, or else by
 * the build ID. */
static enum file_change judge_new_times(const struct watched_file *file, const struct stat *status)
{
    if (file->has_crc)
        return crc_of(file->image) == file->crc ? FILE_UNCHANGED : FILE_OVERWRITTEN;

    struct arena arena = {0};
    const char *old = build_id_text(file->layout->build_id, file->layout->build_id_size, &arena);
    const char *now = old ? object_peek_build_id(file->path, &arena) : NULL;
    bool is_same = now && strstr(now, old);
    arena_free(&arena);
    if (is_same)
        return FILE_UNCHANGED;
    /* With the old mtime, the file probably just got a new mode or link. Reopening it is safe. */
    return !now && is_same_time(status->st_mtim, file->modified) ? FILE_REPLACED : FILE_OVERWRITTEN;
}

static void take_checksum(struct watched_file *file)
{
    const struct image *image = file->image;
    if (file->has_crc || file->is_copied || file->layout->build_id ||
        image->size > CHECKSUM_SIZE_LIMIT)
        return;
    file->crc = crc_of(image);
    image_evict(image, image->data, image->size);
    struct stat status;
    file->has_crc =
        stat(file->path, &status) == 0 && file_stamp(&status) == file_stamp(&image->status);
}

void watched_files_take_checksums(struct watched_files *files)
{
    while (files->summed_main < files->main.count)
        take_checksum(&files->main.items[files->summed_main++]);
    while (files->summed_split < files->split.count)
        take_checksum(&files->split.items[files->summed_split++]);
}

static enum file_change find_change(struct watched_file *file)
{
    const struct image *image = file->image;
    struct stat status;
    bool is_in_place = stat(file->path, &status) == 0 && is_same_file(&status, &image->status);
    if (file->is_copied)
        return is_in_place && file_stamp(&status) == file_stamp(&image->status) ? FILE_UNCHANGED
                                                                                : FILE_REPLACED;
    /* The size comes first, as a truncated file cannot be read. One that is no longer in its place
     * can still be written under another name. */
    if ((is_in_place && status.st_size != image->status.st_size) || image_head_has_changed(image))
        return FILE_OVERWRITTEN;
    if (!is_in_place)
        return FILE_REPLACED;
    if (is_same_time(status.st_ctim, file->changed) && is_same_time(status.st_mtim, file->modified))
        return FILE_UNCHANGED;
    enum file_change change = judge_new_times(file, &status);
    if (change != FILE_UNCHANGED)
        return change;
    file->modified = status.st_mtim;
    file->changed = status.st_ctim;
    return FILE_UNCHANGED;
}

static void keep_worst(struct watched_file *file, enum file_change *worst, const char **path)
{
    enum file_change change = find_change(file);
    if (change > *worst) {
        *worst = change;
        *path = file->path;
    }
}

static void check_split_files(struct watched_files *files, enum file_change *worst,
                              const char **path)
{
    enum { REST_FACTOR = 50 }; /* Checking all of them may take one part in so many of the time. */
    uint64_t start = clock_nanoseconds();
    bool checks_all = start >= files->next_split_check;
    for (size_t i = 0; i < files->in_use.count; i++) {
        struct watched_file *file = &files->split.items[files->in_use.items[i] - 1];
        file->is_in_use = false;
        if (!checks_all)
            keep_worst(file, worst, path);
    }
    files->in_use.count = 0;
    if (!checks_all)
        return;
    for (size_t i = 0; i < files->split.count; i++)
        keep_worst(&files->split.items[i], worst, path);
    files->next_split_check = start + REST_FACTOR * (clock_nanoseconds() - start);
}

static bool is_main_check_due(struct watched_files *files)
{
    enum { MANY_CHECKS = 256 };
    if (!files->may_check_seldom || ++files->check_count < MANY_CHECKS)
        return true;
    uint64_t now = clock_nanoseconds();
    if (now < files->next_main_check)
        return false;
    files->next_main_check = now + MILLISECOND;
    return true;
}

enum file_change watched_files_check(struct watched_files *files, const char **path)
{
    enum file_change worst = FILE_UNCHANGED;
    bool is_due = is_main_check_due(files);
    for (struct watched_file *file = files->main.items;
         file < files->main.items + files->main.count; file++)
        if (is_due || (!file->is_copied && image_head_has_changed(file->image)))
            keep_worst(file, &worst, path);
    if (files->split.count > 0)
        check_split_files(files, &worst, path);
    return worst;
}

enum file_change watched_files_check_all(struct watched_files *files, const char **path)
{
    files->next_main_check = files->next_split_check = 0;
    return watched_files_check(files, path);
}

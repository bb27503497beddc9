#include "base/image.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

static int map_descriptor(struct image *image, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    if ((uint64_t)status.st_size > PTRDIFF_MAX)
        return EFBIG;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED && errno == ENOMEM)
        memory_exhausted();
    if (data == MAP_FAILED)
        return errno;
    *image = (struct image){
        .device = status.st_dev,
        .inode = status.st_ino,
        .data = data,
        .size = (size_t)status.st_size,
        .modified = status.st_mtim,
    };
    memcpy(image->head, data, MIN(image->size, sizeof image->head));
    return 0;
}

int image_map(struct image *image, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno;
    int error = map_descriptor(image, descriptor);
    close(descriptor);
    return error;
}

static bool was_overwritten(const struct image *image, const char *path)
{
    if (image->reserved)
        return false;
    struct stat status;
    if (stat(path, &status) == 0 && status.st_dev == image->device &&
        status.st_ino == image->inode &&
        ((uint64_t)status.st_size != image->size ||
         status.st_mtim.tv_sec != image->modified.tv_sec ||
         status.st_mtim.tv_nsec != image->modified.tv_nsec))
        return true;
    /* The time can be put back, and the file can be written under another name. */
    return memcmp(image->head, image->data, MIN(image->size, sizeof image->head)) != 0;
}

struct watched_file {
    const char *path;
    const struct image *image;
};

void watched_files_add_split(struct watched_files *files, const char *path,
                             const struct image *image)
{
    VEC_PUSH(&files->all) = (struct watched_file){path, image};
}

void watched_files_add(struct watched_files *files, const char *path, const struct image *image)
{
    watched_files_add_split(files, path, image);
    VEC_LAST(&files->all) = files->all.items[files->main_count];
    files->all.items[files->main_count++] = (struct watched_file){path, image};
}

ALWAYS_INLINE const char *find_overwritten(const struct watched_files *files, size_t first,
                                           size_t end)
{
    for (size_t i = first; i < end; i++)
        if (was_overwritten(files->all.items[i].image, files->all.items[i].path))
            return files->all.items[i].path;
    return NULL;
}

const char *watched_files_find_overwritten(struct watched_files *files)
{
    enum { TIME_PARTS = 50 };
    const char *path = find_overwritten(files, 0, files->main_count);
    if (path || files->all.count == files->main_count)
        return path;
    uint64_t start = clock_nanoseconds();
    if (start < files->next_full_check)
        return NULL;
    path = find_overwritten(files, files->main_count, files->all.count);
    files->next_full_check = path ? 0 : start + TIME_PARTS * (clock_nanoseconds() - start);
    return path;
}

void image_evict(const struct image *image, const uint8_t *from, size_t size)
{
    /* Anonymous pages would come back as zeros. */
    if (!image->reserved)
        pages_advise(from, size, MADV_DONTNEED);
}

void image_close(struct image *image)
{
    if (image->data)
        munmap((void *)image->data, image->reserved ? image->reserved : image->size);
    *image = (struct image){0};
}

#include "base/image.h"

#include "base/checksum.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Up to this size, a read costs less than mapping, a page fault and unmapping. */
enum { COPIED_SIZE_LIMIT = 64 << 10 };

struct mapped_range {
    const uint8_t *start;
    size_t size;
};

/* The mapped files, which are global so that the handler of SIGBUS can find them. The handler can
 * safely take the lock, as no thread reads a mapped file while it holds the lock. */
static struct {
    bool is_tracking;
    atomic_flag lock;
    VEC(struct mapped_range) all;
} ranges = {.lock = ATOMIC_FLAG_INIT};

static void lock_ranges(void)
{
    while (atomic_flag_test_and_set(&ranges.lock))
        continue;
}

/* Returns the range that holds the address, or NULL. */
static struct mapped_range *find_range(const void *address)
{
    for (size_t i = ranges.all.count; i-- > 0;)
        if ((uintptr_t)address - (uintptr_t)ranges.all.items[i].start < ranges.all.items[i].size)
            return &ranges.all.items[i];
    return NULL;
}

void images_expect_truncation(void)
{
    ranges.is_tracking = true;
}

bool image_absorb_fault(const void *address)
{
    lock_ranges();
    const struct mapped_range *range = find_range(address);
    bool is_absorbed = range && mmap((void *)range->start, range->size, PROT_READ,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    atomic_flag_clear(&ranges.lock);
    return is_absorbed;
}

/* Returns false unless it has read the whole file. */
static bool copy_file(struct image *image, int descriptor, const struct stat *status)
{
    size_t size = (size_t)status->st_size;
    uint8_t *data = memory_resize(NULL, size, 1);
    if (size == 0 || read(descriptor, data, size) != (ssize_t)size) {
        free(data);
        return false;
    }
    *image = (struct image){data, size, .reserved = size, .is_on_heap = true, .status = *status};
    memcpy(image->head, data, MIN(size, sizeof image->head));
    return true;
}

static int load_descriptor(struct image *image, int descriptor, bool copies_if_small)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    if ((uint64_t)status.st_size > PTRDIFF_MAX)
        return EFBIG;
    if (copies_if_small && status.st_size <= COPIED_SIZE_LIMIT &&
        copy_file(image, descriptor, &status))
        return 0;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED)
        return errno;
    *image = (struct image){data, (size_t)status.st_size, .status = status};
    if (ranges.is_tracking) {
        lock_ranges();
        VEC_PUSH(&ranges.all) = (struct mapped_range){image->data, image->size};
        atomic_flag_clear(&ranges.lock);
    }
    memcpy(image->head, data, MIN(image->size, sizeof image->head));
    return 0;
}

int image_load(struct image *image, const char *path, bool copies_if_small)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno;
    int error = load_descriptor(image, descriptor, copies_if_small);
    close(descriptor);
    return error;
}

struct image_reader image_reader_open(const struct image *image, const char *path)
{
    struct image_reader reader = {
        image, image->reserved ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat status;
    if (reader.descriptor >= 0 && (fstat(reader.descriptor, &status) != 0 ||
                                   file_stamp(&status) != file_stamp(&image->status)))
        image_reader_close(&reader);
    return reader;
}

bool image_reader_copy(const struct image_reader *reader, const uint8_t *from, void *to,
                       size_t size)
{
    uintptr_t offset = (uintptr_t)from - (uintptr_t)reader->image->data;
    return reader->descriptor >= 0 && offset < reader->image->size &&
           pread(reader->descriptor, to, size, (off_t)offset) == (ssize_t)size;
}

void image_reader_close(struct image_reader *reader)
{
    if (reader->descriptor >= 0)
        close(reader->descriptor);
    reader->descriptor = -1;
}

bool image_head_has_changed(const struct image *image)
{
    return !image->reserved &&
           memcmp(image->head, image->data, MIN(image->size, sizeof image->head)) != 0;
}

void image_evict(const struct image *image, const uint8_t *from, size_t size)
{
    /* Anonymous pages would come back as zeros. */
    if (!image->reserved)
        pages_advise(from, size, MADV_DONTNEED);
}

void image_close(struct image *image)
{
    if (image->is_on_heap) {
        free((void *)image->data);
    } else if (image->data) {
        lock_ranges();
        struct mapped_range *range = find_range(image->data);
        if (range)
            *range = ranges.all.items[--ranges.all.count];
        atomic_flag_clear(&ranges.lock);
        munmap((void *)image->data, image->reserved ? image->reserved : image->size);
    }
    *image = (struct image){0};
}

uint64_t file_stamp(const struct stat *status)
{
    const uint64_t fields[] = {
        status->st_dev,
        status->st_ino,
        (uint64_t)status->st_size,
        (uint64_t)status->st_mtim.tv_sec,
        (uint64_t)status->st_mtim.tv_nsec,
        (uint64_t)status->st_ctim.tv_sec,
        (uint64_t)status->st_ctim.tv_nsec,
    };
    return checksum_crc64(fields, sizeof fields) | 1;
}

/* The kernel stamps files from a clock that ticks at least 100 times a second, and some file
 * systems keep only even seconds. */
uint64_t file_time_to_settle(const struct stat *status)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t tick = 20 * MILLISECOND + (status->st_ctim.tv_nsec == 0 ? 2 * SECOND : 0);
    uint64_t left = ((uint64_t)status->st_ctim.tv_sec - (uint64_t)now.tv_sec) * SECOND +
                    (uint64_t)(status->st_ctim.tv_nsec - now.tv_nsec) + tick;
    return left < 2 * tick ? left : 0;
}

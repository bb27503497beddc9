#include "object/image.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "object/decoder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static int map_descriptor(struct image *image, int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return errno;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED && errno == ENOMEM)
        memory_exhausted();
    if (data == MAP_FAILED)
        return errno;
    *image = (struct image){status.st_dev, status.st_ino, data, (size_t)status.st_size, 0};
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

static bool recognise_codec(struct compressed *input)
{
    static const struct {
        const char *magic;
        enum codec codec;
    } formats[] = {
        {"\xfd\x37\x7a\x58\x5a", CODEC_XZ},
        {"\x28\xb5\x2f\xfd", CODEC_ZSTD},
        {"\x1f\x8b\x08", CODEC_GZIP},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].magic);
        if (input->size >= length && memcmp(input->data, formats[i].magic, length) == 0) {
            input->codec = formats[i].codec;
            return true;
        }
    }
    return false;
}

static enum unpack_result unpack_within(struct image *image, struct compressed input, size_t room)
{
    uint8_t *data = pages_reserve(room);
    struct decoder *decoder = decoder_open(input);
    size_t size = decoder_read(decoder, data, room);
    bool complete = size < room && decoder_finish(decoder);
    decoder_close(decoder);
    if (complete) {
        image->data = data;
        image->size = size;
        image->reserved = room;
        return UNPACK_DONE;
    }
    pages_release(data, room);
    return size == room ? UNPACK_TOO_LARGE : UNPACK_DAMAGED;
}

enum unpack_result image_unpack(struct image *image, const uint8_t *data, size_t size)
{
    struct compressed input = {.data = data, .size = size};
    if (!recognise_codec(&input))
        return UNPACK_NOT_PACKED;
    enum unpack_result result =
        unpack_within(image, input, MIN(compressed_plausible_size(input), UNPACKED_SIZE_LIMIT));
    if (result != UNPACK_TOO_LARGE)
        return result;
    uint64_t true_size = compressed_measure(input, UNPACKED_SIZE_LIMIT);
    return true_size > UNPACKED_SIZE_LIMIT ? result : unpack_within(image, input, true_size + 1);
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

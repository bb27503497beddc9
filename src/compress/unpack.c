#include "compress/unpack.h"

#include "base/compiler.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "compress/decoder.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <zstd.h>

enum { FIRST_ROOM = 1 << 20 };

static bool starts_with_skippable_frame(struct compressed input)
{
    uint64_t magic = cursor_peek(cursor_make(input.data, input.size, 0, false), 0, 4);
    return (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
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
    input->codec = CODEC_ZSTD;
    return starts_with_skippable_frame(*input);
}

bool image_is_packed(const struct image *image)
{
    return recognise_codec(
        &(struct compressed){.data = image->head, .size = MIN(image->size, sizeof image->head)});
}

/* Moves the pages if need be, and copies nothing. */
static void set_room(struct image *image, uint64_t room)
{
    void *data = room > PTRDIFF_MAX
                     ? MAP_FAILED
                     : mremap((void *)image->data, image->reserved, (size_t)room, MREMAP_MAYMOVE);
    if (data == MAP_FAILED)
        memory_exhausted();
    image->data = data;
    image->reserved = (size_t)room;
    if (room >= HUGE_PAGE_SIZE)
        pages_advise(data, image->reserved, MADV_HUGEPAGE);
}

/* Goes on unpacking, with room that grows in steps. Returns false if there is more than `limit`. */
static bool unpack_up_to(struct image *image, struct decoder *decoder, uint64_t limit)
{
    for (;;) {
        image->size += decoder_read(decoder, (uint8_t *)image->data + image->size,
                                    image->reserved - image->size);
        if (image->size < image->reserved)
            return true;
        if (image->size > limit)
            return false;
        uint64_t room = (uint64_t)image->size + image->size / 4 + 1;
        set_room(image, MIN(roundup(room, HUGE_PAGE_SIZE), limit + 1));
    }
}

static enum unpack_result unpack(struct image *image, struct compressed input,
                                 struct decoder *decoder)
{
    bool fits =
        unpack_up_to(image, decoder, MIN(compressed_plausible_size(input), UNPACKED_SIZE_LIMIT));
    /* A bomb is measured before it gets any more memory. */
    if (!fits && compressed_measure(input, UNPACKED_SIZE_LIMIT) <= UNPACKED_SIZE_LIMIT)
        fits = unpack_up_to(image, decoder, UNPACKED_SIZE_LIMIT);
    if (!fits)
        return UNPACK_TOO_LARGE;
    set_room(image, image->size + 1);
    return decoder_finish(decoder) ? UNPACK_DONE : UNPACK_DAMAGED;
}

enum unpack_result image_unpack(struct image *image, const uint8_t *data, size_t size)
{
    struct compressed input = {.data = data, .size = size};
    if (!recognise_codec(&input))
        return UNPACK_NOT_PACKED;
    struct image unpacked = {.device = image->device,
                             .inode = image->inode,
                             .data = pages_reserve(FIRST_ROOM),
                             .reserved = FIRST_ROOM};
    struct decoder *decoder = decoder_open(input);
    enum unpack_result result = unpack(&unpacked, input, decoder);
    decoder_close(decoder);
    if (result == UNPACK_DONE)
        *image = unpacked;
    else
        image_close(&unpacked);
    return result;
}

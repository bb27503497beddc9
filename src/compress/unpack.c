#include "compress/unpack.h"

#include "base/memory.h"
#include "base/memory_limits.h"
#include "compress/decoder.h"

#include <sys/mman.h>
#include <sys/param.h>

enum { FIRST_ROOM = 1 << 20, ROOM_THAT_ANY_PROCESS_HAS = 16 << 20 };

bool image_is_packed(const struct image *image)
{
    return compressed_recognise(
        &(struct compressed){.data = image->head, .size = MIN(image->size, sizeof image->head)});
}

/* Resizes the image's memory by remapping, so nothing is copied. Returns false for lack of
 * memory. */
static bool set_room(struct image *image, uint64_t room)
{
    /* Past a control group's limit, the kernel kills the process instead of refusing the memory. */
    bool is_over_limit = room > image->reserved && room > ROOM_THAT_ANY_PROCESS_HAS &&
                         room > memory_limit_of_allocations() / 4 * 3;
    void *data = room > PTRDIFF_MAX || is_over_limit
                     ? MAP_FAILED
                     : mremap((void *)image->data, image->reserved, (size_t)room, MREMAP_MAYMOVE);
    if (data == MAP_FAILED)
        return false;
    image->data = data;
    image->reserved = (size_t)room;
    if (room >= HUGE_PAGE_SIZE)
        pages_advise(data, image->reserved, MADV_HUGEPAGE);
    return true;
}

/* Continues to unpack, growing the buffer in steps, until the input ends or the output exceeds
 * `limit`. */
static enum unpack_result unpack_up_to(struct image *image, struct decoder *decoder, uint64_t limit)
{
    for (;;) {
        image->size += decoder_read(decoder, (uint8_t *)image->data + image->size,
                                    image->reserved - image->size);
        if (image->size < image->reserved) {
            bool is_sound = set_room(image, image->size + 1) && decoder_finish(decoder);
            return is_sound ? UNPACK_DONE : UNPACK_DAMAGED;
        }
        if (image->size > limit)
            return UNPACK_TOO_LARGE;
        uint64_t room = (uint64_t)image->size + image->size / 4 + 1;
        if (!set_room(image, MIN(roundup(room, HUGE_PAGE_SIZE), limit + 1)))
            return UNPACK_NO_MEMORY;
    }
}

static enum unpack_result unpack(struct image *image, struct compressed input,
                                 struct decoder *decoder, uint64_t limit, start_test *is_wanted)
{
    enum unpack_result result = unpack_up_to(image, decoder, FIRST_ROOM - 1);
    if (result != UNPACK_TOO_LARGE)
        return result;
    if (is_wanted && !is_wanted(image->data, image->size))
        return UNPACK_UNWANTED;
    result = unpack_up_to(image, decoder, MIN(compressed_plausible_size(input), limit));
    /* The input may be a decompression bomb, so it is measured before it gets more memory. */
    if (result == UNPACK_TOO_LARGE && compressed_measure(input, limit) <= limit)
        result = unpack_up_to(image, decoder, limit);
    return result;
}

enum unpack_result image_unpack(struct image *image, const uint8_t *data, size_t size,
                                uint64_t limit, start_test *is_wanted)
{
    struct compressed input = {.data = data, .size = size};
    if (!compressed_recognise(&input))
        return UNPACK_NOT_PACKED;
    struct image unpacked = {pages_reserve(FIRST_ROOM), .reserved = FIRST_ROOM,
                             .status = image->status};
    struct decoder *decoder = decoder_open(input);
    enum unpack_result result =
        unpack(&unpacked, input, decoder, MIN(limit, UNPACKED_SIZE_LIMIT), is_wanted);
    decoder_close(decoder);
    if (result == UNPACK_DONE)
        *image = unpacked;
    else
        image_close(&unpacked);
    return result;
}

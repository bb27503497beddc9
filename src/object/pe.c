#include "object/pe.h"

#include "base/cursor.h"

#include <string.h>

enum {
    SIGNATURE_POINTER = 0x3c,
    OPTIONAL_HEADER = 24, /* from the signature */
    MAGIC_64 = 0x20b,
    IMAGE_BASE_32 = 28, /* from the optional header */
    IMAGE_BASE_64 = 24,
};

bool pe_image_base(const struct image *image, uint64_t *base)
{
    struct cursor header = cursor_make(image->data, image->size, 0, false);
    cursor_skip(&header, cursor_peek(header, SIGNATURE_POINTER, 4));
    if (cursor_left(&header) < OPTIONAL_HEADER || memcmp(header.at, "PE\0", 4) != 0)
        return false;
    cursor_skip(&header, OPTIONAL_HEADER);
    *base = cursor_peek(header, 0, 2) == MAGIC_64 ? cursor_peek(header, IMAGE_BASE_64, 8)
                                                  : cursor_peek(header, IMAGE_BASE_32, 4);
    return true;
}

#include "format/macho/headers.h"

enum { UUID_SIZE = 16 };

bool macho_read_header(struct cursor bytes, struct macho_header *header)
{
    bytes.big_endian = cursor_peek(bytes, 0, 1) == 0xfe;
    uint32_t magic = cursor_u32(&bytes);
    header->is_64_bit = magic == 0xfeedfacf;
    header->cpu_type = cursor_u32(&bytes);
    header->cpu_subtype = cursor_u32(&bytes);
    header->file_type = cursor_u32(&bytes);
    cursor_u32(&bytes); /* the number of commands */
    uint32_t size = cursor_u32(&bytes);
    header->flags = cursor_u32(&bytes);
    header->commands = cursor_part(bytes, header->is_64_bit ? 4 : 0, size);
    return header->is_64_bit || magic == 0xfeedface;
}

uint32_t macho_take_command(struct cursor *commands, struct cursor *body)
{
    if (cursor_left(commands) == 0)
        return 0;
    uint32_t type = cursor_u32(commands);
    *body = cursor_take(commands, cursor_u32(commands) - UINT64_C(8));
    return commands->failed ? 0 : type & LC_TYPE_MASK;
}

struct cursor macho_find_uuid(const struct macho_header *header)
{
    struct cursor commands = header->commands, body;
    for (uint32_t type; (type = macho_take_command(&commands, &body));)
        if (type == LC_UUID)
            return cursor_take(&body, UUID_SIZE);
    return cursor_take(&commands, 0);
}

#include "process/packed_core.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/elf/headers.h"

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 256 << 10,
    /* The notes of 20,000 threads fit. A core that needs more is as good as truncated there. */
    KEPT_SIZE_LIMIT = 256 << 20,
};

struct unpacking {
    struct decoder *decoder;
    int output;
    uint8_t *buffer;
    uint64_t position, kept_size;
    bool has_stopped;
};

enum keeping { KEEP_NOTHING, KEEP_ALL, KEEP_BINARY };

static void unpack_up_to(struct unpacking *core, uint64_t end, enum keeping keeping)
{
    while (core->position < end && !core->has_stopped) {
        size_t wanted = (size_t)MIN(end - core->position, BUFFER_SIZE);
        size_t size = decoder_read(core->decoder, core->buffer, wanted);
        core->has_stopped = size < wanted;
        if (keeping == KEEP_ALL || (keeping == KEEP_BINARY && size >= SELFMAG &&
                                    memcmp(core->buffer, ELFMAG, SELFMAG) == 0)) {
            core->kept_size += roundup(size, SMALLEST_PAGE_SIZE);
            if (core->kept_size > KEPT_SIZE_LIMIT ||
                pwrite(core->output, core->buffer, size, (off_t)core->position) != (ssize_t)size) {
                core->has_stopped = true;
                return;
            }
        }
        core->position += size;
    }
}

static void unpack_segments(struct unpacking *core, const struct elf_file *header)
{
    uint64_t table_size = header->segment_count * ELF_SIZE(header, Phdr);
    unpack_up_to(core, header->segments_offset, KEEP_NOTHING);
    unpack_up_to(core, header->segments_offset + table_size, KEEP_ALL);
    uint8_t *bytes = memory_zeroed((size_t)table_size, 1);
    ssize_t size = pread(core->output, bytes, (size_t)table_size, (off_t)header->segments_offset);

    /* gdb writes the notes last. */
    keyed_vec order = {0};
    struct cursor table = cursor_make(bytes, (size_t)MAX(size, 0), 0, header->big_endian);
    struct segment segment;
    for (struct cursor rest = table; cursor_left(&rest) > 0;) {
        uint64_t entry = cursor_offset(&rest);
        if (elf_take_segment(header, &rest, &segment) != PT_NULL)
            VEC_PUSH(&order) = (struct keyed){segment.offset, entry};
    }
    sort_keyed(order.items, order.count);
    for (size_t i = 0; i < order.count; i++) {
        struct cursor entry = table;
        cursor_skip(&entry, order.items[i].value);
        bool is_note = elf_take_segment(header, &entry, &segment) == PT_NOTE;
        unpack_up_to(core, segment.offset, KEEP_NOTHING);
        unpack_up_to(core, segment.offset + MIN(segment.file_size, SMALLEST_PAGE_SIZE),
                     is_note ? KEEP_ALL : KEEP_BINARY);
        unpack_up_to(core, segment.offset + segment.file_size, is_note ? KEEP_ALL : KEEP_NOTHING);
    }
    VEC_FREE(&order);
    free(bytes);
}

int packed_core_unpack(struct compressed input)
{
    struct unpacking core = {.output = memfd_create("core", MFD_CLOEXEC)};
    if (core.output < 0)
        return -1;
    core.decoder = decoder_open(input);
    core.buffer = memory_zeroed(BUFFER_SIZE, 1);
    uint8_t start[sizeof(Elf64_Ehdr)];
    unpack_up_to(&core, sizeof start, KEEP_ALL);
    struct elf_file header;
    if (elf_parse(&header, memcpy(start, core.buffer, sizeof start), sizeof start) &&
        header.type == ET_CORE)
        unpack_segments(&core, &header);
    free(core.buffer);
    decoder_close(core.decoder);
    if (ftruncate(core.output, (off_t)core.position) == 0)
        return core.output;
    close(core.output);
    return -1;
}

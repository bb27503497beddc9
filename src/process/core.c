#include "process/core.h"

#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "compress/decoder.h"
#include "format/elf/headers.h"
#include "process/packed_core.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NOTE_LIMIT = 1 << 20, /* Each thread has a few. */
    CONTENTS_LIMIT = 64 << 20,
    NOTE_ALIGNMENT = 4, /* even in a 64-bit core */
};

/* A part of the core that has been read. */
struct part {
    uint8_t *data;
    struct cursor bytes;
};

struct core {
    struct memory_file *memory;
    uint64_t size;
    uint8_t header_bytes[sizeof(Elf64_Ehdr)];
    struct elf_file header;
    size_t notes_seen;
    struct part files, auxiliary_vector;
    bool is_truncated, has_too_many_files;
    uint64_t full_size; /* that its segments need */
};

/* Returns as much as the core has. */
static struct part read_part(struct core *core, uint64_t offset, uint64_t size)
{
    size_t room = (size_t)MIN(MIN(size, CONTENTS_LIMIT), core->size - MIN(offset, core->size));
    uint8_t *data = memory_resize(NULL, room + 1, 1);
    size_t count = memory_file_read(core->memory, offset, data, room);
    core->is_truncated |= count < size;
    return (struct part){data, cursor_make(data, count, 0, core->header.big_endian)};
}

static unsigned word_size(const struct core *core)
{
    return core->header.is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
}

static void read_notes(struct core *core, const struct segment *notes)
{
    for (uint64_t at = 0; at < notes->file_size && core->notes_seen++ < NOTE_LIMIT;) {
        if (core->files.data && core->auxiliary_vector.data)
            return;
        uint8_t head[ELF_NOTE_HEAD_SIZE];
        size_t size = memory_file_read(core->memory, notes->offset + at, head, sizeof head);
        if (size < sizeof(Elf32_Nhdr)) {
            core->is_truncated = true;
            return;
        }
        struct elf_note note = elf_parse_note(cursor_make(head, size, 0, core->header.big_endian),
                                              "CORE", NOTE_ALIGNMENT);
        struct part *wanted = note.type == NT_FILE   ? &core->files
                              : note.type == NT_AUXV ? &core->auxiliary_vector
                                                     : NULL;
        if (note.has_owner && wanted && !wanted->data)
            *wanted =
                read_part(core, notes->offset + at + note.contents_offset, note.contents_size);
        at += note.size;
    }
}

/* A count that is too large for the file's header is in the first section's. That comes last, so a
 * truncated core has lost it, but has at least this many. */
static uint64_t count_segments(struct core *core)
{
    if (core->header.segment_count != PN_XNUM)
        return core->header.segment_count;
    struct part section = read_part(core, core->header.sections_offset, sizeof(Elf64_Shdr));
    uint64_t count = ELF_MEMBER(&core->header, section.bytes, Shdr, sh_info);
    free(section.data);
    return count ? MIN(count, MAPPING_LIMIT) : PN_XNUM;
}

static void read_segments(struct core *core)
{
    struct part table = read_part(core, core->header.segments_offset,
                                  count_segments(core) * ELF_SIZE(&core->header, Phdr));
    keyed_vec order = {0};
    while (cursor_left(&table.bytes) > 0) {
        struct segment segment;
        uint32_t type = elf_take_segment(&core->header, &table.bytes, &segment);
        if (type != PT_NULL && segment.file_size > 0)
            core->full_size = MAX(core->full_size, segment.offset + segment.file_size);
        if (type == PT_NOTE)
            read_notes(core, &segment);
        if (type == PT_LOAD && segment.address + segment.size > segment.address) {
            VEC_PUSH(&order) = (struct keyed){segment.address, core->memory->segments.count};
            VEC_PUSH(&core->memory->segments) = segment;
        }
    }
    if (order.count > 0) {
        sort_keyed(order.items, order.count);
        sort_rearrange(core->memory->segments.items, sizeof(struct segment), order.items,
                       order.count);
    }
    VEC_FREE(&order);
    free(table.data);
}

static void take_rights(struct mapping *mapping, const struct segment *segment)
{
    mapping->content = segment->is_code ? CONTENT_CODE : CONTENT_DATA;
    mapping->is_writable = segment->is_writable;
}

/* NT_FILE has a count, the unit of its offsets, three words for each mapping, then the names. */
static void add_files(struct core *core, struct mappings *mappings, struct mapping_names *names)
{
    struct cursor paths = core->files.bytes;
    unsigned word = word_size(core);
    uint64_t count = cursor_uint(&paths, word);
    uint64_t unit = cursor_uint(&paths, word);
    core->has_too_many_files = count > MAPPING_LIMIT;
    if (core->has_too_many_files)
        return;
    struct cursor entries = cursor_take(&paths, count * 3 * word);
    for (const char *path; count-- > 0 && (path = cursor_string(&paths));) {
        struct mapping mapping = {.start = cursor_uint(&entries, word)};
        mapping.end = cursor_uint(&entries, word);
        mapping.offset = cursor_uint(&entries, word) * unit;
        /* gdb writes no segment for what it leaves out, so the rights may stay unknown. */
        const struct segment *segment = memory_file_segment(core->memory, mapping.start);
        if (segment)
            take_rights(&mapping, segment);
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%s", path);
        maps_name_mapping(&mapping, name, names);
        if (mapping.start < mapping.end)
            VEC_PUSH(&mappings->all) = mapping;
    }
}

static uint64_t find_vdso(const struct core *core)
{
    for (struct cursor entries = core->auxiliary_vector.bytes; cursor_left(&entries) > 0;) {
        uint64_t type = cursor_uint(&entries, word_size(core));
        uint64_t value = cursor_uint(&entries, word_size(core));
        if (type == AT_SYSINFO_EHDR)
            return value;
    }
    return 0;
}

/* Adds the segments that are no file's. The list is sorted before and after. */
static void add_other_memory(const struct core *core, struct mappings *mappings)
{
    uint64_t vdso = find_vdso(core);
    VEC_RESERVE(&mappings->all, mappings->all.count + core->memory->segments.count);
    const struct mappings files = *mappings;
    for (size_t i = 0; i < core->memory->segments.count; i++) {
        const struct segment *segment = &core->memory->segments.items[i];
        struct mapping mapping = {.start = segment->address,
                                  .end = segment->address + segment->size,
                                  .name = vdso && segment->address == vdso ? "[vdso]" : NULL};
        take_rights(&mapping, segment);
        if (!mappings_find(&files, mapping.start))
            VEC_PUSH(&mappings->all) = mapping;
    }
    mappings_finish(mappings);
}

/* systemd compresses the cores that it keeps. Returns true for such a one. */
static bool unpack_if_packed(struct memory_file *memory, const char *path)
{
    uint8_t magic[sizeof(uint64_t)];
    struct compressed input = {.data = magic,
                               .size = memory_file_read(memory, 0, magic, sizeof magic)};
    if (!compressed_recognise(&input))
        return false;
    struct image image = {0};
    close(memory->descriptor);
    errno = image_map(&image, path);
    memory->descriptor =
        errno ? -1 : packed_core_unpack((struct compressed){input.codec, image.data, image.size});
    image_close(&image);
    return true;
}

static bool read_header(struct core *core, const char *path, struct error *error)
{
    struct stat status;
    bool is_packed = core->memory->descriptor >= 0 && unpack_if_packed(core->memory, path);
    if (core->memory->descriptor < 0 || fstat(core->memory->descriptor, &status) != 0)
        return error_set(error, PROBLEM_CANNOT_READ, .subject = path, .error_number = errno);
    if (!S_ISREG(status.st_mode))
        return error_set(error, PROBLEM_CORE_NOT_ORDINARY_FILE, .subject = path);
    core->size = (uint64_t)status.st_size;
    uint8_t *bytes = core->header_bytes;
    size_t size = memory_file_read(core->memory, 0, bytes, sizeof core->header_bytes);
    if (is_packed && size == 0)
        return error_set(error, PROBLEM_CORE_TRUNCATED, .subject = path);
    if (size < sizeof core->header_bytes || !elf_parse(&core->header, bytes, size))
        return error_set(error, PROBLEM_CORE_NOT_ELF, .subject = path);
    return core->header.type == ET_CORE ||
           error_set(error, PROBLEM_CORE_IS_BINARY, .subject = path);
}

bool core_open(const char *path, struct memory_file *memory, struct mappings *mappings,
               struct mapping_names *names, const struct log_sink *log, struct error *error)
{
    *memory = (struct memory_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK),
                                   .is_core = true};
    struct cursor nothing = cursor_make(NULL, 0, 0, false);
    struct core core = {
        .memory = memory, .files.bytes = nothing, .auxiliary_vector.bytes = nothing};
    if (!read_header(&core, path, error))
        return false;
    read_segments(&core);
    add_files(&core, mappings, names);
    mappings_finish(mappings);
    bool has_files = mappings->all.count > 0;
    add_other_memory(&core, mappings);
    free(core.files.data);
    free(core.auxiliary_vector.data);
    if (core.has_too_many_files)
        return error_set(error, PROBLEM_TOO_MANY_MAPPINGS, .subject = path, .limit = MAPPING_LIMIT);
    if (has_files && core.size < core.full_size)
        log_warning(log, PROBLEM_CORE_LACKS_END, .subject = path, .number = core.size,
                    .limit = core.full_size);
    return has_files ||
           error_set(error,
                     core.is_truncated ? PROBLEM_CORE_TRUNCATED : PROBLEM_CORE_LISTS_NO_FILES,
                     .subject = path);
}

#include "process/core.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "compress/decoder.h"
#include "format/elf/headers.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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
    uint64_t full_size; /* that the core would have if it were not truncated */
};

/* Reads as much of the range as the core has. The caller frees the data. */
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

/* With PN_XNUM, the real count is in the first section header. That comes last in the file, so a
 * truncated core has lost it, but has at least PN_XNUM segments. */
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

static void copy_permissions(struct mapping *mapping, const struct segment *segment)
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
        /* gdb writes no segment for what it leaves out, so the permissions may stay unknown. */
        const struct segment *segment = memory_file_segment(core->memory, mapping.start);
        if (segment)
            copy_permissions(&mapping, segment);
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

/* Adds the segments that map no file. The list is sorted before and after. */
static void add_other_memory(const struct core *core, struct mappings *mappings)
{
    uint64_t vdso = find_vdso(core);
    VEC_RESERVE(&mappings->all, mappings->all.count + core->memory->segments.count);
    /* The sorted part, to search while the list grows. The reservation keeps it from moving. */
    const struct mappings files = *mappings;
    for (size_t i = 0; i < core->memory->segments.count; i++) {
        const struct segment *segment = &core->memory->segments.items[i];
        struct mapping mapping = {.start = segment->address,
                                  .end = segment->address + segment->size,
                                  .name = vdso && segment->address == vdso ? "[vdso]" : NULL};
        copy_permissions(&mapping, segment);
        if (!mappings_find(&files, mapping.start))
            VEC_PUSH(&mappings->all) = mapping;
    }
    mappings_finish(mappings);
}

enum {
    BUFFER_SIZE = 256 << 10,
    /* Enough for the notes of 20,000 threads. Beyond this, the core is treated as truncated. */
    KEPT_SIZE_LIMIT = 256 << 20,
};

/* One pass over a compressed core, which copies the parts that we read into a sparse file. */
struct unpacking {
    struct decoder *decoder;
    int output;
    uint8_t *buffer;
    uint64_t position, kept_size;
    bool has_stopped;
};

enum keeping { KEEP_NOTHING, KEEP_ALL, KEEP_IF_ELF };

static void unpack_up_to(struct unpacking *unpacking, uint64_t end, enum keeping keeping)
{
    while (unpacking->position < end && !unpacking->has_stopped) {
        size_t wanted = (size_t)MIN(end - unpacking->position, BUFFER_SIZE);
        size_t size = decoder_read(unpacking->decoder, unpacking->buffer, wanted);
        unpacking->has_stopped = size < wanted;
        if (keeping == KEEP_ALL || (keeping == KEEP_IF_ELF && size >= SELFMAG &&
                                    memcmp(unpacking->buffer, ELFMAG, SELFMAG) == 0)) {
            unpacking->kept_size += roundup(size, SMALLEST_PAGE_SIZE);
            if (unpacking->kept_size > KEPT_SIZE_LIMIT ||
                pwrite(unpacking->output, unpacking->buffer, size, (off_t)unpacking->position) !=
                    (ssize_t)size) {
                unpacking->has_stopped = true;
                return;
            }
        }
        unpacking->position += size;
    }
}

static void unpack_segments(struct unpacking *unpacking, const struct elf_file *header)
{
    uint64_t table_size = header->segment_count * ELF_SIZE(header, Phdr);
    unpack_up_to(unpacking, header->segments_offset, KEEP_NOTHING);
    unpack_up_to(unpacking, header->segments_offset + table_size, KEEP_ALL);
    uint8_t *bytes = memory_zeroed((size_t)table_size, 1);
    ssize_t size =
        pread(unpacking->output, bytes, (size_t)table_size, (off_t)header->segments_offset);

    /* The stream cannot go back, so take the segments by offset. gdb writes the notes last. */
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
        unpack_up_to(unpacking, segment.offset, KEEP_NOTHING);
        unpack_up_to(unpacking, segment.offset + MIN(segment.file_size, SMALLEST_PAGE_SIZE),
                     is_note ? KEEP_ALL : KEEP_IF_ELF);
        unpack_up_to(unpacking, segment.offset + segment.file_size,
                     is_note ? KEEP_ALL : KEEP_NOTHING);
    }
    VEC_FREE(&order);
    free(bytes);
}

/* A whole core can be far larger than memory. Returns a file in memory that has the core's size,
 * its headers and notes, and the first page of each binary, with holes between. Returns -1 and sets
 * errno on failure. */
static int unpack_needed_parts(struct compressed input)
{
    struct unpacking unpacking = {.output = memfd_create("core", MFD_CLOEXEC)};
    if (unpacking.output < 0)
        return -1;
    unpacking.decoder = decoder_open(input);
    unpacking.buffer = memory_zeroed(BUFFER_SIZE, 1);
    uint8_t start[sizeof(Elf64_Ehdr)];
    unpack_up_to(&unpacking, sizeof start, KEEP_ALL);
    struct elf_file header;
    if (elf_parse(&header, memcpy(start, unpacking.buffer, sizeof start), sizeof start) &&
        header.type == ET_CORE)
        unpack_segments(&unpacking, &header);
    free(unpacking.buffer);
    decoder_close(unpacking.decoder);
    if (ftruncate(unpacking.output, (off_t)unpacking.position) == 0)
        return unpacking.output;
    close(unpacking.output);
    return -1;
}

/* systemd compresses the cores that it keeps. If this core is compressed, replaces the descriptor
 * by that of an unpacked copy, or by -1, and returns true. */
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
        errno ? -1
              : unpack_needed_parts((struct compressed){input.codec, image.data, image.size, true});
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

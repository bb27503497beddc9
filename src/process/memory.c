#include "process/memory.h"

#include "base/cursor.h"
#include "base/sort.h"
#include "format/elf/headers.h"

#include <elf.h>
#include <sys/param.h>
#include <unistd.h>

/* Linkers put the headers and the notes in the first page, and the kernel dumps no more. */
enum { READ_SIZE = SMALLEST_PAGE_SIZE, NOTE_SEGMENT_LIMIT = 8 };

void memory_file_close(struct memory_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    VEC_FREE(&file->segments);
}

size_t memory_file_read(const struct memory_file *file, uint64_t offset, void *buffer, size_t size)
{
    ssize_t count = pread(file->descriptor, buffer, size, (off_t)offset);
    return count < 0 ? 0 : (size_t)count;
}

const struct segment *memory_file_segment(const struct memory_file *file, uint64_t address)
{
    const struct segment *items = file->segments.items;
    size_t passed = count_records_up_to(items, file->segments.count, sizeof *items, address);
    const struct segment *last = passed > 0 ? &items[passed - 1] : NULL;
    return last && address - last->address < last->size ? last : NULL;
}

static size_t read_memory(const struct memory_file *file, uint64_t address, void *buffer,
                          size_t size)
{
    if (!file->is_core)
        return memory_file_read(file, address, buffer, size);
    const struct segment *segment = memory_file_segment(file, address);
    if (!segment || address - segment->address >= segment->file_size)
        return 0;
    uint64_t skipped = address - segment->address;
    return memory_file_read(file, segment->offset + skipped, buffer,
                            (size_t)MIN(size, segment->file_size - skipped));
}

/* `head` maps the start of the file. */
static const char *find_from_head(const struct memory_file *file, const struct mapping *head,
                                  struct arena *arena)
{
    uint8_t page[READ_SIZE], notes[READ_SIZE];
    size_t size = read_memory(file, head->start, page, sizeof page);
    struct elf_file header;
    if (!elf_parse(&header, page, size))
        return NULL;
    struct cursor table = elf_cursor(&header, header.segments_offset);
    uint64_t bias = 0;
    for (size_t i = 0, tried = 0; i < header.segment_count && !table.failed; i++) {
        struct segment segment;
        uint32_t type = elf_take_segment(&header, &table, &segment);
        if (type == PT_LOAD && segment.offset == 0 && segment.file_size > 0)
            bias = head->start - segment.address;
        if (type != PT_NOTE || tried++ >= NOTE_SEGMENT_LIMIT)
            continue;
        /* patchelf moves notes to a segment of their own. */
        bool is_in_head = segment.offset < head->end - head->start;
        uint64_t address = is_in_head ? head->start + segment.offset : bias + segment.address;
        size = read_memory(file, address, notes, (size_t)MIN(sizeof notes, segment.file_size));
        struct cursor id =
            elf_find_build_id(cursor_make(notes, size, 0, header.big_endian), segment.alignment);
        const char *text = build_id_text(id.at, cursor_left(&id), arena);
        if (text)
            return text;
    }
    return NULL;
}

/* Looks in each mapping of this load that starts at the file's first byte. */
const char *memory_file_build_id(const struct memory_file *file, const struct mappings *mappings,
                                 const struct mapping *mapping, struct arena *arena)
{
    const char *text = NULL;
    for (const struct mapping *head = mapping; head && !text && file->descriptor >= 0;
         head = mappings_previous_of_load(mappings, mapping, head))
        if (head->offset == 0)
            text = find_from_head(file, head, arena);
    return text;
}

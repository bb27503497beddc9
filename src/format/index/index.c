#include "format/index/index.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/bytes.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/problem.h"
#include "format/elf/file.h"
#include "format/elf/headers.h"
#include "format/format.h"
#include "format/index/symbols.h"
#include "format/index/tables.h"
#include "machine/machine.h"

#include <elf.h>
#include <stdint.h>
#include <sys/param.h>

enum {
    FILE_IS_ELF = 1,
    FILE_IS_COFF = 2,
    FILE_IS_RELOCATABLE = 4,
    FILE_IS_32_BIT = 8,
    FILE_IS_BIG_ENDIAN = 16,
    FILE_HAS_FIXED_ADDRESS = 32,
    FILE_HAS_LOAD_BASE = 64,
    FILE_HAS_LINES = 128,
    FILE_SYMBOLS_NAME_CODE = 256,
    FILE_DROPS_UNDERSCORES = 512,
    FILE_HAS_WINDOWS_PATHS = 1024,
};

enum {
    SECTION_IS_ALLOCATED = 1,
    SECTION_IS_CODE = 2,
    SECTION_IS_WRITABLE = 4,
    SECTION_IS_OVERLAY = 8,
    SECTION_IS_OWN_MEMORY = 16,
};

enum { SEGMENT_HAS_OFFSET = 1, SEGMENT_IS_CODE = 2, SEGMENT_IS_WRITABLE = 4 };

/* A record starts with its size, so that a later version can add fields at its end. */
static void end_record(byte_vec *output, byte_vec *record)
{
    bytes_put_block(output, record->items, record->count);
    record->count = 0;
}

static uint64_t flags_of_conventions(struct conventions conventions)
{
    bool is_elf = conventions.has_symbol_versions;
    return (is_elf ? FILE_IS_ELF : 0) | (conventions.has_relative_addresses ? FILE_IS_COFF : 0) |
           (!is_elf && !conventions.libbfd_names_code ? FILE_SYMBOLS_NAME_CODE : 0) |
           (conventions.drops_underscores ? FILE_DROPS_UNDERSCORES : 0) |
           (conventions.has_windows_paths ? FILE_HAS_WINDOWS_PATHS : 0);
}

static struct conventions conventions_of_flags(uint64_t flags)
{
    if (flags & FILE_IS_ELF)
        return ELF_CONVENTIONS;
    return (struct conventions){.libbfd_names_code = !(flags & FILE_SYMBOLS_NAME_CODE),
                                .omits_discriminators = flags & FILE_IS_COFF,
                                .has_relative_addresses = flags & FILE_IS_COFF,
                                .drops_underscores = flags & FILE_DROPS_UNDERSCORES,
                                .has_windows_paths = flags & FILE_HAS_WINDOWS_PATHS};
}

/* The machine is stored as its ELF number, whatever the binary's format. */
static void put_file(byte_vec *record, const struct object *object, bool has_lines,
                     const char *kernel_release)
{
    const struct layout *layout = &object->layout;
    const struct elf_file *elf = object->format == &elf_format ? elf_of(object) : NULL;
    bytes_put_uleb(record, flags_of_conventions(layout->conventions) |
                               (layout->is_relocatable ? FILE_IS_RELOCATABLE : 0) |
                               (layout->address_mask == UINT32_MAX ? FILE_IS_32_BIT : 0) |
                               (object->big_endian ? FILE_IS_BIG_ENDIAN : 0) |
                               (layout->has_fixed_address ? FILE_HAS_FIXED_ADDRESS : 0) |
                               (layout->has_load_base ? FILE_HAS_LOAD_BASE : 0) |
                               (has_lines ? FILE_HAS_LINES : 0));
    bytes_put_uleb(record, elf ? elf->machine : object->machine->elf_numbers[0]);
    bytes_put_uleb(record, elf ? elf->flags : 0);
    bytes_put_uleb(record, layout->has_load_base ? layout->load_base : 0);
    bytes_put_uleb(record, (uint8_t)object->leading_char);
    bytes_put_uleb(record, layout->section_count);
    bytes_put_uleb(record, layout->segment_count);
    bytes_put_block(record, layout->build_id, layout->build_id_size);
    bytes_put_string(record, kernel_release ? kernel_release : "");
    if (layout->link_time != 0)
        bytes_put_uleb(record, layout->link_time);
}

/* The caller must check the counts of sections and segments. */
static bool take_file(struct cursor record, struct object *object)
{
    uint64_t flags = cursor_uleb(&record);
    struct layout *layout = &object->layout;
    *layout = (struct layout){
        .conventions = conventions_of_flags(flags),
        .is_relocatable = flags & FILE_IS_RELOCATABLE,
        .address_mask = flags & FILE_IS_32_BIT ? UINT32_MAX : UINT64_MAX,
        .has_fixed_address = flags & FILE_HAS_FIXED_ADDRESS,
        .has_load_base = flags & FILE_HAS_LOAD_BASE,
    };
    object->big_endian = flags & FILE_IS_BIG_ENDIAN;
    object->answers_have_lines = flags & FILE_HAS_LINES;
    uint16_t machine = (uint16_t)cursor_uleb(&record);
    object->machine = machine_from_elf(machine, (uint32_t)cursor_uleb(&record), ELFOSABI_NONE);
    layout->load_base = cursor_uleb(&record);
    object->leading_char = (char)cursor_uleb(&record);
    layout->section_count = (size_t)cursor_uleb(&record);
    layout->segment_count = (size_t)cursor_uleb(&record);
    struct cursor build_id = cursor_block(&record);
    layout->build_id_size = cursor_left(&build_id);
    layout->build_id = layout->build_id_size > 0 ? build_id.at : NULL;
    const char *release = cursor_left(&record) > 0 ? cursor_string(&record) : NULL;
    object->kernel_release = release && *release ? release : NULL;
    layout->link_time = cursor_left(&record) > 0 ? (uint32_t)cursor_uleb(&record) : 0;
    return !record.failed;
}

static void put_section(byte_vec *record, const struct section *section)
{
    bytes_put_uleb(record, (section->is_allocated ? SECTION_IS_ALLOCATED : 0) |
                               (section->is_code ? SECTION_IS_CODE : 0) |
                               (section->is_writable ? SECTION_IS_WRITABLE : 0) |
                               (section->is_overlay ? SECTION_IS_OVERLAY : 0) |
                               (section->is_own_memory ? SECTION_IS_OWN_MEMORY : 0));
    bytes_put_uleb(record, section->address);
    bytes_put_uleb(record, section->size);
    bytes_put_uleb(record, section->flat_address);
    bytes_put_string(record, section->name);
}

static bool take_section(struct cursor record, struct section *section)
{
    uint64_t flags = cursor_uleb(&record);
    *section = (struct section){
        .is_allocated = flags & SECTION_IS_ALLOCATED,
        .is_code = flags & SECTION_IS_CODE,
        .is_writable = flags & SECTION_IS_WRITABLE,
        .is_overlay = flags & SECTION_IS_OVERLAY,
        .is_own_memory = flags & SECTION_IS_OWN_MEMORY,
    };
    section->address = cursor_uleb(&record);
    section->size = cursor_uleb(&record);
    section->flat_address = cursor_uleb(&record);
    section->name = cursor_string(&record);
    return !record.failed;
}

static void put_segment(byte_vec *record, const struct segment *segment)
{
    bytes_put_uleb(record, (segment->has_offset ? SEGMENT_HAS_OFFSET : 0) |
                               (segment->is_code ? SEGMENT_IS_CODE : 0) |
                               (segment->is_writable ? SEGMENT_IS_WRITABLE : 0));
    bytes_put_uleb(record, segment->address);
    bytes_put_uleb(record, segment->size);
    bytes_put_uleb(record, segment->alignment);
    bytes_put_uleb(record, segment->offset);
    bytes_put_uleb(record, segment->file_size);
}

static bool take_segment(struct cursor record, struct segment *segment)
{
    uint64_t flags = cursor_uleb(&record);
    *segment = (struct segment){
        .has_offset = flags & SEGMENT_HAS_OFFSET,
        .is_code = flags & SEGMENT_IS_CODE,
        .is_writable = flags & SEGMENT_IS_WRITABLE,
    };
    segment->address = cursor_uleb(&record);
    segment->size = cursor_uleb(&record);
    segment->alignment = cursor_uleb(&record);
    segment->offset = cursor_uleb(&record);
    segment->file_size = cursor_uleb(&record);
    return !record.failed;
}

void index_write_layout(struct index_writer *writer, const struct object *object, bool has_lines,
                        const char *kernel_release)
{
    const struct layout *layout = &object->layout;
    byte_vec *output = &writer->sections[INDEX_LAYOUT];
    byte_vec record = {0};
    put_file(&record, object, has_lines, kernel_release);
    end_record(output, &record);
    for (size_t i = 0; i < layout->section_count; i++) {
        put_section(&record, &layout->sections[i]);
        end_record(output, &record);
    }
    for (size_t i = 0; i < layout->segment_count; i++) {
        put_segment(&record, &layout->segments[i]);
        end_record(output, &record);
    }
    VEC_FREE(&record);
}

static bool read_layout(struct object *object, const struct index_file *file)
{
    enum { LEAST_RECORD_SIZE = 6 };
    struct arena *arena = &object->arena;
    struct index_extent extent = file->sections[INDEX_LAYOUT];
    struct layout *layout = &object->layout;
    if (!index_is_intact(file, extent))
        return false;
    struct cursor input = index_cursor(file, extent);
    size_t room = cursor_left(&input) / LEAST_RECORD_SIZE;
    if (!take_file(cursor_block(&input), object) || layout->section_count > room ||
        layout->segment_count > room)
        return false;

    layout->sections = arena_alloc(arena, layout->section_count, sizeof *layout->sections);
    for (size_t i = 0; i < layout->section_count; i++)
        if (!take_section(cursor_block(&input), &layout->sections[i]))
            return false;
    struct segment *segments = arena_alloc(arena, layout->segment_count, sizeof *segments);
    layout->segments = segments;
    for (size_t i = 0; i < layout->segment_count; i++)
        if (!take_segment(cursor_block(&input), &segments[i]))
            return false;
    return true;
}

/* INDEX_CODE has three tables: a summary, the signal trampolines, and excerpts of the code for a
 * machine that has `reads_calls`. The excerpts' bytes follow. */
enum { SUMMARY_FLAGS, SUMMARY_CHECKSUM, SUMMARY_COLUMN_COUNT };
enum { SUMMARY_HAS_CODE = 1 };
enum { EXCERPT_FLAT_ADDRESS, EXCERPT_SIZE, EXCERPT_OFFSET, EXCERPT_COLUMN_COUNT };

static void write_trampolines(keyed_vec *trampolines, byte_vec *output)
{
    size_t count = sort_keyed_unique(trampolines->items, trampolines->count);
    VEC(uint64_t) rows = {0};
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&rows) = trampolines->items[i].key;
    packed_table_write(output, rows.items, count, 1);
    VEC_FREE(&rows);
}

void index_write_code(struct index_writer *writer, struct object *object, keyed_vec *trampolines)
{
    byte_vec *output = &writer->sections[INDEX_CODE];
    struct code_summary summary = object_summarise_code(object);
    packed_table_write(output,
                       (uint64_t[]){summary.has_code ? SUMMARY_HAS_CODE : 0, summary.checksum}, 1,
                       SUMMARY_COLUMN_COUNT);
    write_trampolines(trampolines, output);

    VEC(uint64_t) excerpts = {0};
    byte_vec bytes = {0};
    for (size_t i = 0; object->machine->reads_calls && i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        struct cursor code = object_code_at(object, (struct section_offset){section, 0});
        size_t size = cursor_left(&code);
        if (!section->is_allocated || size == 0 ||
            size > reread_limit(object->image.size) - bytes.count)
            continue;
        VEC_PUSH(&excerpts) = section->flat_address;
        VEC_PUSH(&excerpts) = size;
        VEC_PUSH(&excerpts) = bytes.count;
        bytes_put(&bytes, code.at, size);
    }
    packed_table_write(output, excerpts.items, excerpts.count / EXCERPT_COLUMN_COUNT,
                       EXCERPT_COLUMN_COUNT);
    bytes_put(output, bytes.items, bytes.count);
    VEC_FREE(&excerpts);
    VEC_FREE(&bytes);
}

struct saved_code {
    struct packed_table summary, trampolines, excerpts;
    struct index_extent bytes;
};

static bool open_code(struct saved_code *code, const struct index_file *file)
{
    code->bytes = file->sections[INDEX_CODE];
    return packed_table_open(&code->summary, file, &code->bytes, SUMMARY_COLUMN_COUNT) &&
           packed_table_open(&code->trampolines, file, &code->bytes, 1) &&
           packed_table_open(&code->excerpts, file, &code->bytes, EXCERPT_COLUMN_COUNT);
}

static struct code_summary summarise_code(const struct object *object)
{
    const struct index_file *file = object->state;
    struct saved_code code;
    if (!open_code(&code, file) || !packed_table_verify(&code.summary, file, 0))
        return (struct code_summary){0};
    return (struct code_summary){packed_value(&code.summary, 0, SUMMARY_FLAGS) & SUMMARY_HAS_CODE,
                                 (uint32_t)packed_value(&code.summary, 0, SUMMARY_CHECKSUM)};
}

static bool is_trampoline(struct object *object, struct section_offset position)
{
    const struct index_file *file = object->state;
    uint64_t flat_address = position_flat_address(position);
    struct saved_code code;
    uint64_t count;
    if (open_code(&code, file) &&
        packed_table_count_up_to(&code.trampolines, file, 0, flat_address, &count))
        return count > 0 && packed_value(&code.trampolines, count - 1, 0) == flat_address;
    object->code_is_damaged = true;
    return false;
}

/* Sets `rest` to the saved code from an address on, if there is any. Returns false on damage. */
static bool find_excerpt(const struct index_file *file, uint64_t flat_address,
                         struct index_extent *rest)
{
    struct saved_code code;
    uint64_t count;
    if (!open_code(&code, file) ||
        !packed_table_count_up_to(&code.excerpts, file, EXCERPT_FLAT_ADDRESS, flat_address, &count))
        return false;
    if (count == 0)
        return true;
    uint64_t skipped = flat_address - packed_value(&code.excerpts, count - 1, EXCERPT_FLAT_ADDRESS);
    uint64_t size = packed_value(&code.excerpts, count - 1, EXCERPT_SIZE);
    uint64_t offset = packed_value(&code.excerpts, count - 1, EXCERPT_OFFSET);
    uint64_t room = code.bytes.end - code.bytes.start;
    if (offset > room || size > room - offset)
        return index_damaged(file, code.bytes.start, "code lies outside its section");
    uint64_t start = code.bytes.start + offset;
    *rest = (struct index_extent){start + MIN(skipped, size), start + size};
    return true;
}

/* Returns only one instruction, as every byte that is returned must first be verified. */
static struct cursor code_at(struct object *object, struct section_offset position)
{
    struct index_extent rest = {0};
    bool is_intact = find_excerpt(object->state, position_flat_address(position), &rest);
    rest.end = MIN(rest.end, rest.start + sizeof(uint32_t));
    struct cursor code = index_cursor(object->state, rest);
    code.big_endian = object->big_endian;
    object->code_is_damaged |= !is_intact || code.failed;
    return code;
}

/* INDEX_CALLS has these flags, and then a sorted table of the calls. */
enum { CALLS_ARE_COMPLETE = 1 };

void index_write_calls(struct index_writer *writer, const address_vec *calls, bool is_complete)
{
    byte_vec *output = &writer->sections[INDEX_CALLS];
    single_value_write(output, is_complete ? CALLS_ARE_COMPLETE : 0);
    sorted_table_write(output, calls->items, calls->count, 1);
}

/* Returns false if the index lists no calls, as with older indexes, or if it is damaged. */
static bool open_calls(const struct index_file *file, struct sorted_table *calls, bool *is_complete)
{
    struct index_extent rest = file->sections[INDEX_CALLS];
    uint64_t flags;
    if (rest.start == rest.end || !single_value_read(file, &rest, &flags))
        return false;
    *is_complete = flags & CALLS_ARE_COMPLETE;
    return sorted_table_open(calls, file, &rest, 1);
}

static bool lists_all_calls(struct object *object)
{
    struct sorted_table calls;
    bool is_complete;
    return open_calls(object->state, &calls, &is_complete) && is_complete;
}

static enum call_evidence find_call(struct object *object, struct section_offset last_byte)
{
    uint64_t key = position_flat_address(last_byte);
    struct sorted_table calls;
    bool is_complete, is_listed;
    if (!open_calls(object->state, &calls, &is_complete) ||
        !sorted_table_has_key(&calls, key, key, &is_listed))
        return CALL_UNKNOWN;
    if (is_listed)
        return CALL_PRESENT;
    return is_complete ? CALL_ABSENT : CALL_UNKNOWN;
}

static bool has_magic(struct cursor start)
{
    return CURSOR_MATCH(&start, INDEX_MAGIC);
}

static enum open_result open_index(struct object *object, const struct object_choice *choice,
                                   struct error *error)
{
    (void)choice;
    struct index_file *file = object->state = ARENA_NEW(&object->arena, struct index_file);
    object->has_answers = true;
    bool is_open =
        index_file_open(file, object->image.data, object->image.size, &object->damage, error) &&
        (read_layout(object, file) || index_refuse(file, error));
    return is_open ? OPEN_DONE : OPEN_FAILED;
}

static void close_index(struct object *object)
{
    index_file_close(object->state);
}

const struct format index_format = {
    .has_magic = has_magic,
    .open = open_index,
    .close = close_index,
    .bytes_at = code_at,
    .is_trampoline = is_trampoline,
    .find_call = find_call,
    .lists_all_calls = lists_all_calls,
    .summarise_code = summarise_code,
    .open_symbols = index_open_symbols,
};

const struct index_file *index_file_of(const struct object *object)
{
    return object->format == &index_format ? object->state : NULL;
}

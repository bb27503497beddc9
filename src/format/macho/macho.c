/* Mach-O programs, libraries, objects and dSYM files: their load commands and sections. */
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/vec.h"
#include "format/format.h"
#include "format/macho/headers.h"
#include "format/macho/slices.h"
#include "format/macho/symbols.h"
#include "machine/machine.h"

#include <ar.h>
#include <string.h>

enum { S_ZEROFILL = 0x1, S_GB_ZEROFILL = 0xc, S_THREAD_LOCAL_ZEROFILL = 0x12, S_TYPE_MASK = 0xff };
enum { MH_PIE = 0x200000, VM_PROT_WRITE = 2, VM_PROT_EXECUTE = 4, NAME_SIZE = 16 };
#define S_ATTR_INSTRUCTIONS 0x80000400U /* "pure" or "some" */

static const char *take_name(struct cursor *cursor, struct arena *arena)
{
    struct cursor name = cursor_take(cursor, NAME_SIZE);
    return arena_copy_text(arena, name.at, cursor_left(&name));
}

/* Returns the ELF name of a DWARF section, and any other name as it is. Mach-O cuts names off at 16
 * bytes, so this restores the ends of the long ones. */
static const char *dwarf_name(const char *name, struct arena *arena)
{
    static const char *const long_kinds[] = {"str_offsets", "line_str", "rnglists", "gdb_scripts"};
    const char *kind = name;
    if (!take_prefix(&kind, "__debug_") && !take_prefix(&kind, "__zdebug_"))
        return name;
    for (size_t i = 0; i < COUNT_OF(long_kinds) && strlen(name) == NAME_SIZE; i++)
        if (starts_with(long_kinds[i], kind))
            kind = long_kinds[i];
    return arena_printf(arena, ".debug_%s", kind);
}

static void take_section(struct object *object, struct cursor *table, struct cursor bytes,
                         bool is_writable)
{
    struct macho_file *file = object->state;
    unsigned word_size = file->header.is_64_bit ? 8 : 4;
    const char *name = take_name(table, &object->arena);
    const char *segment = take_name(table, &object->arena);
    struct section section = {.name = dwarf_name(name, &object->arena)};
    section.address = cursor_uint(table, word_size);
    section.size = cursor_uint(table, word_size);
    uint32_t offset = cursor_u32(table);
    cursor_skip(table, 12); /* the alignment and the relocations */
    uint32_t flags = cursor_u32(table), type = flags & S_TYPE_MASK;
    cursor_skip(table, word_size + 4);

    section.is_allocated = strcmp(segment, "__DWARF") != 0 && strcmp(segment, "__LD") != 0;
    section.is_code = flags & S_ATTR_INSTRUCTIONS;
    section.is_writable = is_writable && strcmp(segment, "__TEXT") != 0;
    /* A dSYM gives the offset 0 to the sections that it leaves out. */
    bool is_stored = offset != 0 && type != S_ZEROFILL && type != S_GB_ZEROFILL &&
                     type != S_THREAD_LOCAL_ZEROFILL;
    stored_file_add_section(&file->stored, section,
                            is_stored ? cursor_part(bytes, offset, section.size)
                                      : cursor_take(&bytes, 0));
}

static bool read_segment(struct object *object, struct cursor body, struct cursor bytes)
{
    struct macho_file *file = object->state;
    unsigned word_size = file->header.is_64_bit ? 8 : 4;
    const char *name = take_name(&body, &object->arena);
    struct segment segment = {.alignment = SMALLEST_PAGE_SIZE, .has_offset = true};
    segment.address = cursor_uint(&body, word_size);
    segment.size = cursor_uint(&body, word_size);
    segment.offset = cursor_uint(&body, word_size);
    segment.file_size = cursor_uint(&body, word_size);
    cursor_u32(&body); /* the maximum protection */
    uint32_t protection = cursor_u32(&body), section_count = cursor_u32(&body);
    cursor_u32(&body); /* flags */
    segment.is_code = protection & VM_PROT_EXECUTE;
    segment.is_writable = protection & VM_PROT_WRITE;
    for (uint32_t i = 0; i < section_count && !body.failed; i++)
        take_section(object, &body, bytes, segment.is_writable);

    bool is_text = strcmp(name, "__TEXT") == 0;
    if (is_text) {
        object->layout.has_load_base = true;
        object->layout.load_base = segment.address;
    }
    /* A dSYM has lost its offsets, but __TEXT always starts the file. */
    if (file->header.file_type == MACHO_DSYM) {
        segment.has_offset = is_text;
        segment.offset = 0;
        segment.file_size = is_text ? segment.size : 0;
    }
    if (!object->layout.is_relocatable && section_count > 0 && strcmp(name, "__DWARF") != 0)
        VEC_PUSH(&file->stored.segments) = segment;
    return !body.failed;
}

/* Takes a file offset and a count of entries from a command, and returns that table's bytes. */
static struct cursor take_table(struct cursor *body, struct cursor bytes, uint64_t entry_size)
{
    uint32_t offset = cursor_u32(body);
    return cursor_part(bytes, offset, cursor_u32(body) * entry_size);
}

/* The App Store encrypts code, so its bytes cannot be checked for calls. */
static void hide_code(struct stored_file *file)
{
    for (size_t i = 0; i < file->sections.count; i++)
        if (file->sections.items[i].is_code)
            file->contents.items[i] = cursor_make(NULL, 0, 0, false);
}

static bool read_commands(struct object *object, struct cursor bytes)
{
    struct macho_file *file = object->state;
    struct cursor commands = file->header.commands, body;
    bool is_encrypted = false;
    file->symbols = file->names = file->function_starts = cursor_take(&bytes, 0);
    for (uint32_t type; (type = macho_take_command(&commands, &body));) {
        if (type == (file->header.is_64_bit ? LC_SEGMENT_64 : LC_SEGMENT)) {
            if (!read_segment(object, body, bytes))
                return false;
        } else if (type == LC_SYMTAB) {
            file->symbols = take_table(&body, bytes, file->header.is_64_bit ? 16 : 12);
            file->names = take_table(&body, bytes, 1);
        } else if (type == LC_FUNCTION_STARTS) {
            file->function_starts = take_table(&body, bytes, 1);
        } else if (type == LC_ENCRYPTION_INFO || type == LC_ENCRYPTION_INFO_64) {
            is_encrypted = cursor_peek(body, 8, 4) != 0;
        }
        file->has_chained_pointers |= type == LC_DYLD_CHAINED_FIXUPS;
    }
    if (is_encrypted)
        hide_code(&file->stored);
    return !commands.failed;
}

/* An object file needs no relocating: its DWARF has the addresses that its sections have. */
static void describe_file(struct object *object, const struct macho_header *header)
{
    struct layout *layout = &object->layout;
    layout->conventions = (struct conventions){.drops_underscores = true};
    layout->is_relocatable = header->file_type == MACHO_OBJECT;
    layout->address_mask = header->is_64_bit ? UINT64_MAX : UINT32_MAX;
    layout->has_fixed_address = header->file_type == MACHO_PROGRAM && !(header->flags & MH_PIE);
    struct cursor uuid = macho_find_uuid(header);
    layout->build_id_size = cursor_left(&uuid);
    layout->build_id = layout->build_id_size > 0 ? uuid.at : NULL;
    object->machine = machine_from_macho(header->cpu_type);
    object->big_endian = header->commands.big_endian;
    object->dwarf_is_readable = object->has_only_live_code = true;
}

static bool is_archive(struct cursor start)
{
    return CURSOR_MATCH(&start, ARMAG);
}

static enum open_result open_macho(struct object *object, const struct object_choice *choice,
                                   struct error *error)
{
    struct macho_file *file = stored_file_create(object, sizeof *file);
    struct cursor bytes = image_cursor(&object->image);
    if ((choice->target && !starts_with(choice->target, "mach-o")) ||
        (is_archive(bytes) && !choice->member))
        return OPEN_OTHER_FORMAT;
    if (!macho_choose(object, choice, &bytes, error))
        return OPEN_FAILED;
    bool is_macho = macho_read_header(bytes, &file->header);
    if (is_macho && file->header.file_type == MACHO_CORE) {
        error_set(error, PROBLEM_FOREIGN_FORMAT, .subject = object->path,
                  .detail = "a Mach-O core");
        return OPEN_FAILED;
    }
    describe_file(object, &file->header);
    bytes.big_endian = object->big_endian;
    if (!is_macho || !read_commands(object, bytes)) {
        error_set(error, PROBLEM_BAD_HEADERS, .subject = object->path, .detail = "Mach-O");
        return OPEN_FAILED;
    }
    stored_file_finish(object);
    return OPEN_DONE;
}

/* A chained fixup has its target in its low bits, as an address or an offset from the load base. */
static uint64_t resolve_pointer(struct object *object, uint64_t address, uint64_t stored)
{
    (void)address;
    enum { TARGET_BITS = 36 };
    const struct macho_file *file = object->state;
    if (!file->has_chained_pointers)
        return stored;
    uint64_t target = stored & ((UINT64_C(1) << TARGET_BITS) - 1);
    return target < object->layout.load_base ? target + object->layout.load_base : target;
}

static void describe_debug_link(struct object *object, struct debug_link *link)
{
    if (!object->layout.is_relocatable)
        link->kind = LINK_TO_DSYM;
}

static bool may_start(const uint8_t *start, size_t size)
{
    struct cursor bytes = cursor_make(start, size, 0, false);
    return macho_has_magic(bytes) && !is_archive(bytes);
}

const struct format macho_format = {
    STORED_FILE_METHODS,
    .has_magic = macho_has_magic,
    .may_start = may_start,
    .open = open_macho,
    .peek_build_id = macho_peek_build_id,
    .resolve_pointer = resolve_pointer,
    .describe_debug_link = describe_debug_link,
    .read_debug_map = macho_read_debug_map,
    .go_sections = {"__go_buildinfo", "__gopclntab"},
    .open_symbols = macho_open_symbols,
};

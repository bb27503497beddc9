#include "dwarf/paths.h"

#include "base/vec.h"
#include "dwarf/checksums.h"
#include "dwarf/file.h"

#include <dwarf.h>
#include <safe-ctype.h>
#include <stdatomic.h>
#include <string.h>

/* Tags a path_entry's name that is not yet a pointer. The tag is the low bit, as any high bit may
 * belong to a pointer: ARM keeps its own tags there. */
enum { RAW_TAG = 1 };

static const char unknown_path[] = "<unknown>";

static uint64_t tag_as_raw(uint64_t value)
{
    return value << 1 | RAW_TAG;
}

/* Before DWARF 5, an entry starts with its name, and an empty name ends the list. */
static bool read_old_entry(struct cursor *cursor, bool is_file, struct scratch *scratch)
{
    struct path_entry entry = {.name = tag_as_raw(cursor_offset(cursor)), .form = DW_FORM_string};
    const char *name = cursor_string(cursor);
    if (!name || !*name)
        return false;
    if (is_file) {
        entry.directory = (uint32_t)cursor_uleb(cursor);
        cursor_uleb(cursor); /* time */
        cursor_uleb(cursor); /* size */
    }
    VEC_PUSH(&scratch->path_entries) = entry;
    return true;
}

/* In DWARF 5, a list starts with the content type and the form of each column. */
static void read_described_list(struct cursor *cursor, struct encoding encoding,
                                bool keeps_checksums, struct scratch *scratch)
{
    struct {
        uint64_t content, form;
    } columns[UINT8_MAX];
    unsigned column_count = 0;
    for (unsigned left = cursor_u8(cursor); left > 0; left--) {
        columns[column_count].content = cursor_uleb(cursor);
        columns[column_count].form = cursor_uleb(cursor);
        column_count += form_size(columns[column_count].form, encoding) != 0;
    }

    uint64_t count = cursor_uleb(cursor);
    if (count > 0 && column_count == 0)
        cursor_fail(cursor);
    /* Every column that was kept takes at least a byte, so the table's size bounds this loop. */
    for (; count > 0 && !cursor->failed; count--) {
        struct path_entry entry = {.name = tag_as_raw(0)};
        for (unsigned i = 0; i < column_count; i++) {
            struct value value = form_read(cursor, columns[i].form, encoding);
            if (columns[i].content == DW_LNCT_directory_index) {
                entry.directory = (uint32_t)value.number;
            } else if (columns[i].content == DW_LNCT_path) {
                atomic_init(&entry.name, tag_as_raw(value.number));
                entry.form = value.form;
            } else if (keeps_checksums && columns[i].content == DW_LNCT_MD5 &&
                       value.form == DW_FORM_data16 && !cursor->failed) {
                memcpy(&VEC_PUSH(&scratch->checksums), cursor->at - sizeof(struct source_checksum),
                       sizeof(struct source_checksum));
            }
        }
        VEC_PUSH(&scratch->path_entries) = entry;
    }
}

static void read_list(const struct unit *unit, struct cursor *cursor, struct encoding encoding,
                      bool of_files, struct scratch *scratch)
{
    if (encoding.version >= 5)
        read_described_list(cursor, encoding, of_files && unit->file->checksums, scratch);
    else
        while (read_old_entry(cursor, of_files, scratch))
            continue;
}

bool paths_begin(struct path_table *table, const struct unit *unit, struct cursor *header,
                 struct encoding encoding, struct scratch *scratch)
{
    scratch->path_entries.count = scratch->checksums.count = 0;
    read_list(unit, header, encoding, false, scratch);
    *table = (struct path_table){.unit = unit,
                                 .directory_count = scratch->path_entries.count,
                                 .first_number = encoding.version < 5};
    read_list(unit, header, encoding, true, scratch);
    return !header->failed;
}

void paths_define_file(struct cursor operands, struct scratch *scratch)
{
    read_old_entry(&operands, true, scratch);
}

void paths_finish(struct path_table *table, struct scratch *scratch)
{
    table->entries = VEC_COPY(&scratch->path_entries, dwarf_arena(table->unit->file, scratch));
    table->file_count = scratch->path_entries.count - table->directory_count;
    if (table->file_count > 0 && scratch->checksums.count == table->file_count)
        table->checksums = VEC_COPY(&scratch->checksums, dwarf_arena(table->unit->file, scratch));
}

/* Returns NULL for an empty name too: a prefix map can leave one, and it names nothing. */
static const char *raw_name_text(const struct path_table *table, uint64_t name, uint16_t form)
{
    const char *text = unit_string(table->unit, (struct value){name >> 1, form}, DEBUG_LINE);
    return text && *text ? text : NULL;
}

/* The file may have been built on Windows, so C:\dir, C:/dir and \\server\dir count too. */
static bool is_absolute(const char *path)
{
    if (ISALPHA(path[0]) && path[1] == ':')
        return path[2] == '/' || path[2] == '\\';
    return path[0] == '/' || (path[0] == '\\' && path[1] == '\\');
}

static const char *join(const struct path_table *table, uint32_t directory_number, const char *name,
                        struct arena *arena)
{
    if (!name)
        return unknown_path;
    if (is_absolute(name))
        return name;
    uint32_t index = directory_number - table->first_number;
    const char *directory = NULL;
    if (index < table->directory_count)
        directory = raw_name_text(table, table->entries[index].name, table->entries[index].form);

    const char *root = table->unit->comp_dir;
    /* DWARF 5's directory 0 repeats the compilation directory. Some assemblers put a source's
     * directory there instead, which must still be joined to the compilation directory. */
    if (root && directory &&
        (is_absolute(directory) || (directory_number == 0 && strcmp(directory, root) == 0)))
        root = NULL;
    return arena_join_path(arena, root, directory, name);
}

const char *paths_get_end(const struct path_table *table, size_t index)
{
    const struct path_entry *file = &table->entries[table->directory_count + index];
    uint64_t name = atomic_load_explicit(&file->name, memory_order_acquire);
    const char *text = name & RAW_TAG
                           ? raw_name_text(table, name, file->form)
                           : (const char *)(uintptr_t)name; /* NOLINT(performance-no-int-to-ptr) */
    return text ? text : unknown_path;
}

const char *paths_get(const struct path_table *table, uint32_t file_number, struct arena *arena)
{
    if (!paths_have(table, file_number))
        return unknown_path;
    uint32_t index = file_number - table->first_number;
    struct path_entry *file = &table->entries[table->directory_count + index];
    uint64_t name = atomic_load_explicit(&file->name, memory_order_acquire);
    if (name & RAW_TAG) {
        /* If two threads get here, both results are right. */
        const char *path =
            join(table, file->directory, raw_name_text(table, name, file->form), arena);
        if (table->checksums && source_checksum_is_known(table->checksums[index]))
            path = path_checksums_add(table->unit->file->checksums, path, table->checksums[index],
                                      arena);
        /* A path that needed no joining may lie at an odd address, which would look tagged. A copy
         * is aligned. */
        name = (uintptr_t)((uintptr_t)path & RAW_TAG ? arena_copy_string(arena, path) : path);
        atomic_store_explicit(&file->name, name, memory_order_release);
    }
    return (const char *)(uintptr_t)name; /* NOLINT(performance-no-int-to-ptr) */
}

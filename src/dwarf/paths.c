#include "dwarf/paths.h"

#include "base/vec.h"
#include "dwarf/file.h"

#include <dwarf.h>
#include <stdatomic.h>

#define STILL_STORED (UINT64_C(1) << 63)

static const char unknown_path[] = "<unknown>";

/* Before DWARF 5, an entry starts with its name, and an empty name ends the list. */
static bool read_old_entry(struct cursor *cursor, bool is_file, struct scratch *scratch)
{
    struct path_entry entry = {.name = cursor_offset(cursor) | STILL_STORED,
                               .form = DW_FORM_string};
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

static void read_described_list(struct cursor *cursor, struct encoding encoding,
                                struct scratch *scratch)
{
    struct {
        uint64_t content, form;
    } columns[UINT8_MAX];
    unsigned column_count = cursor_u8(cursor);
    for (unsigned i = 0; i < column_count; i++) {
        columns[i].content = cursor_uleb(cursor);
        columns[i].form = cursor_uleb(cursor);
        if (form_size(columns[i].form, encoding) == 0)
            cursor_fail(cursor);
    }

    uint64_t count = cursor_uleb(cursor);
    if (count > 0 && column_count == 0)
        cursor_fail(cursor);
    /* Every column takes at least a byte, so the header's size bounds this loop. */
    for (; count > 0 && !cursor->failed; count--) {
        struct path_entry entry = {.name = STILL_STORED};
        for (unsigned i = 0; i < column_count; i++) {
            struct value value = form_read(cursor, columns[i].form, encoding);
            if (columns[i].content == DW_LNCT_directory_index) {
                entry.directory = (uint32_t)value.number;
            } else if (columns[i].content == DW_LNCT_path) {
                atomic_init(&entry.name, value.number | STILL_STORED);
                entry.form = value.form;
            }
        }
        VEC_PUSH(&scratch->path_entries) = entry;
    }
}

static void read_list(struct cursor *cursor, struct encoding encoding, bool of_files,
                      struct scratch *scratch)
{
    if (encoding.version >= 5)
        read_described_list(cursor, encoding, scratch);
    else
        while (read_old_entry(cursor, of_files, scratch))
            continue;
}

bool paths_begin(struct path_table *table, const struct unit *unit, struct cursor *header,
                 struct encoding encoding, struct scratch *scratch)
{
    scratch->path_entries.count = 0;
    read_list(header, encoding, false, scratch);
    *table = (struct path_table){.unit = unit,
                                 .directory_count = scratch->path_entries.count,
                                 .first_number = encoding.version < 5};
    read_list(header, encoding, true, scratch);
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
}

static const char *stored_name(const struct path_table *table, uint64_t name, uint16_t form)
{
    return unit_string(table->unit, (struct value){name & ~STILL_STORED, form}, DEBUG_LINE);
}

static const char *join(const struct path_table *table, uint32_t directory_number, const char *name,
                        struct arena *arena)
{
    if (!name || *name == '/')
        return name ? name : unknown_path;
    uint32_t index = directory_number - table->first_number;
    const char *directory = NULL;
    if (index < table->directory_count)
        directory = stored_name(table, table->entries[index].name, table->entries[index].form);
    const char *root = directory && *directory == '/' ? NULL : table->unit->comp_dir;
    return arena_join_path(arena, root, directory, name);
}

const char *paths_get(const struct path_table *table, uint32_t file_number, struct arena *arena)
{
    uint32_t index = file_number - table->first_number;
    if (index >= table->file_count)
        return unknown_path;
    struct path_entry *file = &table->entries[table->directory_count + index];
    uint64_t name = atomic_load_explicit(&file->name, memory_order_acquire);
    if (name & STILL_STORED) {
        /* If two threads get here, both results are right. */
        name = (uintptr_t)join(table, file->directory, stored_name(table, name, file->form), arena);
        atomic_store_explicit(&file->name, name, memory_order_release);
    }
    return (const char *)(uintptr_t)name; /* NOLINT(performance-no-int-to-ptr) */
}

/* The directories and files of a line table. A path is joined on first use. */
#ifndef DWARF_PATHS_H
#define DWARF_PATHS_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/cursor.h"
#include "dwarf/form.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct path_entry {
    /* At first the name's raw value in `form`, shifted left and tagged. On first use, a pointer to
     * the joined path replaces it. */
    _Atomic uint64_t name;
    uint32_t directory;
    uint16_t form;
};

struct path_table {
    const struct unit *unit;
    struct path_entry *entries;              /* the directories, then the files */
    const struct source_checksum *checksums; /* one for each file, or NULL */
    size_t directory_count, file_count;
    uint32_t first_number; /* 1 before DWARF 5, then 0 */
};

/* Reads both lists of a line table's header into the scratch. */
bool paths_begin(struct path_table *table, const struct unit *unit, struct cursor *header,
                 struct encoding encoding, struct scratch *scratch);

/* Reads the operands of DW_LNE_define_file. */
void paths_define_file(struct cursor operands, struct scratch *scratch);

/* Moves the lists from the scratch into the table. */
void paths_finish(struct path_table *table, struct scratch *scratch);

static inline bool paths_have(const struct path_table *table, uint32_t file_number)
{
    return file_number - table->first_number < table->file_count;
}

/* Returns the joined path, not normalised, or "<unknown>" if there is no such file. Any thread may
 * ask. */
const char *paths_get(const struct path_table *table, uint32_t file_number, struct arena *arena);

/* Returns the path of the file at `index`, counted from 0, or only its name if the path has not
 * been joined yet. */
const char *paths_get_end(const struct path_table *table, size_t index);

#endif

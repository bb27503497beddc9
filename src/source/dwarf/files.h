/* The DWARF of one binary, wherever it is kept: in the main file, in a dwz file, and for split
 * units in a .dwp package or in .dwo files. It owns all that is read from them. */
#ifndef SOURCE_DWARF_FILES_H
#define SOURCE_DWARF_FILES_H

#include "base/arena.h"
#include "base/vec.h"
#include "debug_files/debug_files.h"
#include "dwarf/checksums.h"
#include "dwarf/file.h"
#include "dwarf/scratch.h"
#include "dwarf/unit.h"
#include "format/object.h"
#include "source/debug_info.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dwarf_files {
    struct debug_info *info;
    struct dwarf_file main, supplement;
    struct arena_pool arenas;
    struct path_checksums checksums;

    struct split_origin origin;
    struct once sought_package;
    struct object *package;
    struct reason package_absence; /* It has an error_number if the package would not open. */
    struct dwarf_file package_dwarf;
    VEC(struct split_file *) split_files; /* under the origin's lock */
    atomic_size_t open_dwo_count;
};

/* It inflates nothing, and opens no split file yet. */
struct dwarf_files *dwarf_files_open(struct debug_info *info);
void dwarf_files_close(struct dwarf_files *files);

/* Inflates all compressed sections together, which is quicker than one by one on first read. With
 * `for_few_units`, the largest are only verified, and inflated in parts as they are read. */
void dwarf_files_inflate(struct dwarf_files *files, bool for_few_units);

struct split_unit {
    struct unit *unit;            /* NULL if it is missing */
    const struct reason *absence; /* why, or NULL */
    uint32_t watch_number;        /* for stamps_note_use if a .dwo file stays open, or 0 */
};

/* Finds a skeleton's split unit. Any thread may call it, but only once for each skeleton. */
struct split_unit dwarf_files_find_split(struct dwarf_files *files, const struct unit *skeleton,
                                         struct scratch *scratch);

/* A source's `verify`. No look-up may be running. */
bool dwarf_files_verify(struct dwarf_files *files);

#endif

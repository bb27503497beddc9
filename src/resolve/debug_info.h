/* Gathers a binary's DWARF from wherever it is kept, and owns all that is read from it. */
#ifndef RESOLVE_DEBUG_INFO_H
#define RESOLVE_DEBUG_INFO_H

#include "base/arena.h"
#include "dwarf/file.h"
#include "locate/debug_files.h"
#include "locate/file_search.h"
#include "object/object.h"

#include <stdbool.h>

struct debug_info {
    struct object *object; /* the binary */
    const struct search_options *search;
    struct debug_file separate, supplement;
    const struct object *package; /* the .dwp file, once split_units has opened it */

    const struct object *saved;  /* an index that has all the answers, or NULL */
    struct object *dwarf_object; /* the file that has .debug_info, or NULL */
    struct dwarf_file dwarf, supplement_dwarf;
    struct arena_pool arenas;

    bool is_kernel_module;
    bool has_other_format; /* The binary may have debug information that only libbfd reads. */
};

/* Searches for the files, and starts to inflate their large sections. The object and the options
 * must outlive it. */
void debug_info_open(struct debug_info *info, struct object *object,
                     const struct search_options *search);
void debug_info_close(struct debug_info *info);

/* Initialises `file` with the DWARF sections of an object, and with its tables in our arenas. */
void debug_info_load(struct debug_info *info, struct dwarf_file *file, struct object *object,
                     bool is_split);

bool debug_info_is_damaged(const struct debug_info *info);

/* Returns the path of a debug file that has been written to since it was opened, or NULL. */
const char *debug_info_overwritten_file(const struct debug_info *info);

#endif

/* Gathers a binary's DWARF from wherever it is kept, and hands it to the DWARF reader. */
#ifndef RESOLVE_DEBUG_INFO_H
#define RESOLVE_DEBUG_INFO_H

#include "dwarf/unit.h"
#include "object/debug_files.h"

struct debug_info {
    struct object *object;
    const struct debug_search *search;
    struct debug_file separate, supplement;

    struct object *holder; /* the file that has .debug_info, or NULL */
    struct dwarf_file dwarf, supplement_dwarf;

    /* Guarded by libbfd's lock. */
    bool sought_package;
    struct object *package;
    struct dwarf_file package_dwarf;
    VEC(struct split_file *) split_files;
};

void debug_info_open(struct debug_info *info, struct object *object,
                     const struct debug_search *search);
void debug_info_close(struct debug_info *info);

/* Returns a skeleton's split unit, or NULL if it is missing. Any thread may ask. */
struct unit *debug_info_split_unit(struct debug_info *info, const struct unit *skeleton,
                                   struct workspace *workspace);

bool debug_info_is_damaged(const struct debug_info *info);

#endif

/* Reads the text of /proc/PID/maps or smaps, also as it looks once it has been through a log. */
#ifndef OBJECT_MAPS_H
#define OBJECT_MAPS_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/mappings.h"

/* Holds the names of mappings, which can so outlast one list. Zero is empty. */
struct mapping_names {
    struct string_set set;
    struct arena arena;
};

void mapping_names_free(struct mapping_names *names);

/* Gives the mapping a name as the kernel writes it, and with that says whether it is of a file. The
 * text is changed. */
void maps_name_mapping(struct mapping *mapping, char *text, struct mapping_names *names);

/* Fills an empty list from a file or a pipe, passing over lines that hold no mapping. Returns 0 or
 * an errno value, which is EFBIG for more than any process has. */
int maps_read(const char *path, struct mappings *mappings, struct mapping_names *names);

#endif

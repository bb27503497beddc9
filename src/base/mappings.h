/* What a process had mapped, and the text of /proc/PID/maps or smaps that lists it, also as that
 * looks once it has been through a log. */
#ifndef BASE_MAPPINGS_H
#define BASE_MAPPINGS_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* As many as the most generous setting of vm.max_map_count in common use allows. */
enum { MAPPING_LIMIT = 1 << 20 };

/* How far apart in the list two mappings of one loaded file can be. */
enum { MAPPINGS_PER_LOAD = 16 };

struct mapping {
    uint64_t start, end;
    uint64_t offset;  /* in the file, if `has_offset` */
    const char *name; /* a path, a label such as "[heap]", or NULL; equal names have one address */
    dev_t device;     /* These two are 0 if unknown. */
    uint64_t inode;
    enum { CONTENT_UNKNOWN, CONTENT_CODE, CONTENT_DATA } content; /* by the right to execute */
    bool is_file, has_offset, is_deleted, is_writable;
    bool is_disputed; /* The list gave these addresses to several mappings. */
};

/* Zero is an empty list. */
struct mappings {
    VEC(struct mapping) all;
    uint64_t page_size; /* at most: the largest that all the boundaries allow */
};

/* Sorts the list and resolves overlaps. Call it once, after the last mapping is added. */
void mappings_finish(struct mappings *mappings);

/* Returns the mapping that holds the address, or NULL. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);

/* Returns the mapping itself if it is a file's. Anonymous memory that closely follows a file may be
 * its .bss, or code moved to huge pages, so for that it returns the file's. Otherwise it returns
 * NULL. */
const struct mapping *mappings_file_for(const struct mappings *mappings,
                                        const struct mapping *mapping);

static inline bool mappings_share_file(const struct mapping *a, const struct mapping *b)
{
    return a->is_file && b->is_file && a->name == b->name && a->inode == b->inode &&
           a->is_deleted == b->is_deleted;
}

/* Steps back through the mappings that may be of the same load as `last`. Start with `last`.
 * Returns NULL at the end. */
const struct mapping *mappings_previous_of_load(const struct mappings *mappings,
                                                const struct mapping *last,
                                                const struct mapping *current);

/* Holds the names of mappings, which can so outlast one list. Zero is empty. */
struct mapping_names {
    struct string_set set;
    struct arena arena;
};

void mapping_names_free(struct mapping_names *names);

/* Reads all of a line but the name, which it returns. Returns NULL if the line has no mapping. */
char *maps_parse_fields(char *line, struct mapping *mapping);

/* Gives the mapping a name as the kernel writes it, and with that says whether it is of a file. The
 * text is changed. */
void maps_name_mapping(struct mapping *mapping, char *text, struct mapping_names *names);

/* Fills an empty list from a file or a pipe, passing over lines that hold no mapping. The path is
 * as for openat. Returns 0 or an errno value, which is EFBIG for more than any process has. */
int maps_read(int directory, const char *path, struct mappings *mappings,
              struct mapping_names *names);

#endif

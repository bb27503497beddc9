/* What a process had mapped, and a parser for the text of /proc/PID/maps or smaps, which may have
 * been copied from a log. */
#ifndef BASE_MAPPINGS_H
#define BASE_MAPPINGS_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The highest vm.max_map_count in common use. */
enum { MAPPING_LIMIT = 1 << 20 };

struct mapping {
    uint64_t start, end; /* `start` comes first, as the key for sorting. */
    uint64_t offset;     /* in the file, if `has_offset` */
    const char *name;    /* a path, a label such as "[heap]", or NULL; interned */
    dev_t device;        /* These two are 0 if unknown. */
    uint64_t inode;
    enum { CONTENT_UNKNOWN, CONTENT_CODE, CONTENT_DATA } content; /* from the x permission */
    bool is_file, has_offset, is_deleted, is_writable;
    bool is_disputed; /* The list gave these addresses to several mappings. */
};

/* Zero is an empty list. */
struct mappings {
    VEC(struct mapping) all;
    uint64_t page_size; /* an upper bound: the largest power of two that divides every boundary */
};

/* Sorts the list and resolves overlaps. Call it once, after the last mapping is added. */
void mappings_finish(struct mappings *mappings);

/* Returns the mapping that holds the address, or NULL. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);

/* Returns the mapping of the file that this mapping belongs to, or NULL. Anonymous memory belongs
 * to a file that it closely follows, as it may be that file's .bss, or code moved to huge pages. */
const struct mapping *mappings_file_for(const struct mappings *mappings,
                                        const struct mapping *mapping);

static inline bool mappings_share_file(const struct mapping *a, const struct mapping *b)
{
    return a->is_file && b->is_file && a->name == b->name && a->inode == b->inode &&
           a->is_deleted == b->is_deleted;
}

/* Iterates backwards over the nearby mappings of the same file as `last`, which may be from the
 * same load. Start with `last` as `current`. Returns NULL at the end. */
const struct mapping *mappings_previous_of_load(const struct mappings *mappings,
                                                const struct mapping *last,
                                                const struct mapping *current);

/* Owns the names of mappings, so that they can outlast a list. Zero is empty. */
struct mapping_names {
    struct string_set set;
    struct arena arena;
};

void mapping_names_free(struct mapping_names *names);

/* Parses every field but the name, and returns the name. Returns NULL if the line has no
 * mapping. */
char *maps_parse_fields(char *line, struct mapping *mapping);

/* Sets the mapping's name, and its flags such as `is_file`, from the name as the kernel writes it.
 * It modifies `text`. */
void maps_name_mapping(struct mapping *mapping, char *text, struct mapping_names *names);

/* Fills an empty list from a file or a pipe, passing over lines that hold no mapping. The path is
 * as for openat. Returns 0 or an errno value, which is EFBIG if the input is over the size limit or
 * MAPPING_LIMIT. */
int maps_read(int directory, const char *path, struct mappings *mappings,
              struct mapping_names *names);

#endif

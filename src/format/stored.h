/* Helpers for a format that we read without libbfd, and whose sections each lie in one piece in the
 * file. The object's state starts with a `struct stored_file`. DWARF's sections must be added under
 * their ELF names. */
#ifndef FORMAT_STORED_H
#define FORMAT_STORED_H

#include "base/blob.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/vec.h"
#include "format/object.h"

#include <stdbool.h>
#include <stddef.h>

struct stored_file {
    VEC(struct section) sections;
    VEC(struct cursor) contents; /* of each section; failed if outside the file */
    VEC(struct segment) segments;
    VEC(struct blob *) inflaters;
};

/* Makes the object's state, zeroed, with room for `size` bytes in all. */
void *stored_file_create(struct object *object, size_t size);

void stored_file_add_section(struct stored_file *file, struct section section,
                             struct cursor contents);

/* Gives the layout its sections and segments, and calls object_map_sections. */
void stored_file_finish(struct object *object);

/* Methods of `struct format`. */
void stored_file_close(struct object *object);
bool stored_file_has_section(const struct object *object, const char *name);
struct blob *stored_file_load_section(struct object *object, const char *name);
struct cursor stored_file_bytes_at(struct object *object, struct section_offset position);

#define STORED_FILE_METHODS                                                                        \
    .close = stored_file_close, .has_section = stored_file_has_section,                            \
    .load_section = stored_file_load_section, .bytes_at = stored_file_bytes_at

#endif

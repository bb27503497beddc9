/* Finds one Mach-O file inside another file: a slice of a universal file, a member of an archive,
 * or a member of a slice. */
#ifndef FORMAT_MACHO_SLICES_H
#define FORMAT_MACHO_SLICES_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/problem.h"
#include "format/object.h"

#include <stdbool.h>

bool macho_has_magic(struct cursor start);

/* Narrows `bytes` to the chosen slice and archive member, and records the slice's architecture and
 * the member's time in the object. */
bool macho_choose(struct object *object, const struct object_choice *choice, struct cursor *bytes,
                  struct error *error);

/* A method of `struct format`. */
const char *macho_peek_build_id(const struct image *image, struct arena *arena);

#endif

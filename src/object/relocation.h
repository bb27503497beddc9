/* Applies an ELF file's relocations to a copy of one of its debug sections. */
#ifndef OBJECT_RELOCATION_H
#define OBJECT_RELOCATION_H

#include "base/layout.h"
#include "object/object.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Says where a section that a relocation refers to has been put. */
typedef uint64_t section_placement(struct object *object, const struct section *section);

/* A relocation that cannot be applied leaves its field as it is, and the others go on. */
struct relocation_result {
    const char *problem; /* with the first such relocation, or NULL */
    uint64_t offset;     /* of its field */
    bool has_unknown_type;
};

/* `bytes` holds the section's contents, inflated. `place` is asked about every section that is
 * referred to, even by a relocation of an unknown type. */
struct relocation_result relocation_apply(struct object *object, const struct section *section,
                                          uint8_t *bytes, size_t size, section_placement *place);

#endif

/* Applies an ELF file's relocations to a copy of one of its debug sections: all at once, or to each
 * chunk as it is first read. */
#ifndef FORMAT_ELF_RELOCATION_H
#define FORMAT_ELF_RELOCATION_H

#include "base/blob.h"
#include "base/cursor.h"
#include "format/bfd/file.h"
#include "format/object.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks the sections that have CREL relocations, which libbfd does not know of. */
void elf_note_compact_relocations(struct object *object);

/* The `relocate` of a `struct bfd_file`. libbfd is asked only if a type is unknown to us. */
bool elf_relocate(struct bfd_file *file, asection *section, struct cursor stored, uint8_t *output);

/* The `relocate_lazily` of a `struct bfd_file`. */
struct blob *elf_relocate_lazily(struct bfd_file *file, asection *section, struct blob *stored);

/* A relocation that cannot be applied leaves its field as it is, and the rest are still applied. */
struct relocation_result {
    const char *problem; /* of the first relocation that failed, or NULL */
    uint64_t offset;     /* of its field */
    bool has_unknown_type;
};

/* Applies those of a section's relocations whose types the machine lists. `bytes` holds the
 * section's contents, inflated. */
struct relocation_result elf_apply_relocations(struct object *object, const struct section *section,
                                               uint8_t *bytes, size_t size);

#endif

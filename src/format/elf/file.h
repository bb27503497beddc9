/* An ELF file as an object. libbfd recognises the file and supplies its sections. We read the
 * symbols and relocations in place, as libbfd would copy whole tables and lose the symbols' sizes.
 */
#ifndef FORMAT_ELF_FILE_H
#define FORMAT_ELF_FILE_H

#include "base/layout.h"
#include "format/bfd/file.h"
#include "format/bfd/libbfd.h"
#include "format/elf/headers.h"
#include "format/object.h"

#include <stdbool.h>
#include <stdint.h>

struct elf_object {
    struct bfd_file file;
    struct elf_file elf;
    struct relocation_index *relocations; /* NULL until a section is relocated */
};

#define ELF_CONVENTIONS ((struct conventions){.wraps_addresses = true, .has_symbol_versions = true})

static inline const struct elf_file *elf_of(const struct object *object)
{
    return &((const struct elf_object *)object->state)->elf;
}

/* Returns the layout's section for an ELF section number, or NULL. */
static inline const struct section *elf_layout_section(const struct object *object, uint32_t index)
{
    const struct bfd_file *file = bfd_file_of(object);
    const asection *section = file->libbfd->bfd_section_from_elf_index(file->bfd, index);
    return section ? bfd_section_userdata(section) : NULL;
}

#endif

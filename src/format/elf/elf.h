/* What the files of the ELF format share. libbfd recognises the file and supplies its sections. We
 * read the symbols and relocations in place, as libbfd would copy whole tables and lose the
 * symbols' sizes. */
#ifndef FORMAT_ELF_ELF_H
#define FORMAT_ELF_ELF_H

#include "base/cursor.h"
#include "base/layout.h"
#include "format/bfd/file.h"
#include "format/bfd/libbfd.h"
#include "format/elf/headers.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_object {
    struct bfd_file file;
    struct elf_file elf;
    struct relocation_index *relocations; /* NULL until a section is relocated */
};

extern const struct conventions elf_conventions;

static inline const struct elf_file *elf_of(const struct object *object)
{
    return &((const struct elf_object *)object->state)->elf;
}

/* Returns the layout's section for an ELF section number, or NULL. */
const struct section *elf_layout_section(const struct object *object, uint32_t index);

struct elf_symbol_table {
    struct cursor entries, names, long_section_numbers;
    size_t count; /* with the null entry */
};

/* Finds the SHT_SYMTAB or SHT_DYNSYM table. It is empty if absent, and false means damaged. */
bool elf_find_symbol_table(const struct elf_file *elf, uint32_t type,
                           struct elf_symbol_table *table);

struct elf_symbol {
    const char *name; /* NULL if it lies outside the string table */
    uint64_t value, size;
    uint32_t section_number; /* 0 for an undefined, absolute or common symbol */
    bool is_undefined, is_absolute;
    uint8_t type, binding, visibility;
};

struct elf_symbol elf_symbol_at(const struct elf_file *elf, const struct elf_symbol_table *table,
                                size_t index);

/* A method of `struct format`. */
struct symbol_table *elf_open_symbols(struct object *source, struct object *binary,
                                      enum symbol_table_kind kind);

/* A method of `struct format`. Some linkers store 0 in a pointer, and leave the address only in its
 * dynamic relocation. */
uint64_t elf_resolve_pointer(struct object *object, uint64_t address, uint64_t stored);

/* Marks the sections that have CREL relocations, which libbfd does not know of. */
void elf_note_compact_relocations(struct object *object);

/* The `relocate` of a `struct bfd_file`. libbfd is asked only if a type is unknown to us. */
bool elf_relocate(struct bfd_file *file, asection *section, struct cursor stored, uint8_t *output);

/* The `relocate_lazily` of a `struct bfd_file`. */
struct blob *elf_relocate_lazily(struct bfd_file *file, asection *section, struct blob *stored);

/* A relocation that cannot be applied leaves its field as it is, and the others go on. */
struct relocation_result {
    const char *problem; /* with the first that failed, or NULL */
    uint64_t offset;     /* of its field */
    bool has_unknown_type;
};

/* Applies those of a section's relocations whose types the machine lists. `bytes` holds the
 * section's contents, inflated. */
struct relocation_result elf_apply_relocations(struct object *object, const struct section *section,
                                               uint8_t *bytes, size_t size);

#endif

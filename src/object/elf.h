/* ELF structures, read in place in either class and byte order. These are the facts that libbfd's
 * public interface does not give, or gives only by copying a whole table. */
#ifndef OBJECT_ELF_H
#define OBJECT_ELF_H

#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "object/object.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* True for an ELF file with this program's own machine, word size and byte order. */
bool elf_is_native(const struct image *image);

/* BFD knows the machine only if it was built for it. */
uint16_t elf_read_machine(const struct object *object);
uint32_t elf_read_flags(const struct object *object);

struct elf_section {
    uint32_t type, link, info;
    struct cursor contents; /* failed if they lie outside the file */
};

size_t elf_section_count(const struct object *object);
struct elf_section elf_section_at(const struct object *object, size_t index);

/* `copy` holds `size` bytes of the file from `offset`. In any section headers among them, this
 * turns the processor-specific types into SHT_PROGBITS. */
void elf_hide_machine_sections(const struct object *object, uint8_t *copy, uint64_t offset,
                               size_t size);

/* Returns the number of the first section of that type, or 0. */
size_t elf_find_section(const struct object *object, uint32_t type);

/* Returns the layout's section for an ELF section number, or NULL. */
const struct section *elf_layout_section(const struct object *object, uint32_t index);

struct elf_symbol_table {
    struct cursor entries, names, long_section_numbers;
    size_t count; /* with the null entry */
};

/* Finds the SHT_SYMTAB or SHT_DYNSYM table. It is empty if absent, and false means damaged. */
bool elf_find_symbol_table(const struct object *object, uint32_t type,
                           struct elf_symbol_table *table);

/* A quick test of entries, for a scan that wants few of them. */
struct elf_symbol_filter {
    char initial;       /* of the name, or 0 for any */
    uint64_t low, high; /* The value is at most `high`, and with the size it reaches `low`. */
};

/* Returns the first entry from `index` on that passes, or the count. Those for files and sections
 * always pass, and so do those with a bad name. */
size_t elf_next_symbol(const struct object *object, const struct elf_symbol_table *table,
                       size_t index, struct elf_symbol_filter filter);

struct elf_symbol {
    const char *name; /* NULL if it lies outside the string table */
    uint64_t value, size;
    uint32_t section_number; /* 0 for an undefined, absolute or common symbol */
    bool is_undefined, is_absolute;
    uint8_t type, binding, visibility;
};

struct elf_symbol elf_symbol_at(const struct object *object, const struct elf_symbol_table *table,
                                size_t index);

struct elf_relocation {
    uint64_t offset, addend;
    uint32_t type, symbol;
    bool has_addend; /* If not, the addend is what the field holds. */
};

/* Takes the next entry off an SHT_REL or SHT_RELA section. Returns false at its end. */
bool elf_next_relocation(const struct object *object, struct elf_section *table,
                         struct elf_relocation *relocation);

#endif

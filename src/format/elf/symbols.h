/* ELF's symbol tables, read in place. */
#ifndef FORMAT_ELF_SYMBOLS_H
#define FORMAT_ELF_SYMBOLS_H

#include "base/cursor.h"
#include "format/elf/headers.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_symbol_table {
    struct cursor entries, names, long_section_numbers;
    size_t count; /* with the null entry */
};

/* Finds the SHT_SYMTAB or SHT_DYNSYM table. It is empty if absent. Returns false if it is
 * damaged. */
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

#endif

/* The few facts in a file's headers that libbfd's public interface does not give. */
#ifndef OBJECT_HEADERS_H
#define OBJECT_HEADERS_H

#include "base/cursor.h"
#include "object/object.h"

/* True for an ELF file with this program's own machine, word size and byte order. */
bool headers_are_native(const struct image *image);

/* BFD knows the machine only if it was built for it. */
uint16_t headers_elf_machine(const struct object *object);

/* Finds the link-time address of the first page that a loader maps. */
bool headers_load_base(const struct object *object, uint64_t *base);

struct elf_symbol_details {
    uint64_t size;
    uint8_t type, visibility;
};

/* A cursor over an ELF symbol table. After the null entry, it is in BFD's canonical order. */
struct cursor headers_elf_symbols(const struct object *object, bool dynamic);
struct elf_symbol_details headers_next_elf_symbol(const struct object *object,
                                                  struct cursor *symbols);

#endif

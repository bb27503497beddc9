/* Finds a pointer's value in the dynamic relocations, if the linker has stored it only there. */
#ifndef FORMAT_ELF_POINTERS_H
#define FORMAT_ELF_POINTERS_H

#include "format/object.h"

#include <stdint.h>

/* A method of `struct format`. Some linkers store 0 in a pointer, and leave the address only in its
 * dynamic relocation. */
uint64_t elf_resolve_pointer(struct object *object, uint64_t address, uint64_t stored);

#endif

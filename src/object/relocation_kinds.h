/* What the ELF relocations in debug sections do, machine by machine. */
#ifndef OBJECT_RELOCATION_KINDS_H
#define OBJECT_RELOCATION_KINDS_H

#include "object/object.h"

#include <stddef.h>
#include <stdint.h>

/* S is the symbol's address, and A the addend. */
enum relocation_action {
    RELOCATION_KEEP,        /* The stored value is right until a linker deletes code. */
    RELOCATION_ABSOLUTE,    /* field = S + A, which must fit */
    RELOCATION_SET,         /* field = S + A, cut to size */
    RELOCATION_ADD,         /* field += S + A */
    RELOCATION_SUBTRACT,    /* field -= S + A */
    RELOCATION_SUBTRAHEND,  /* The next relocation's S is reduced by this one's. */
    RELOCATION_ADD_SECTION, /* field += the address of the symbol's section */
};

/* As a number of bits: a ULEB128 field, which keeps the length that it has. */
enum { RELOCATION_ULEB128 = 0 };

struct relocation_kind {
    uint32_t type;
    enum relocation_action action;
    uint8_t bits; /* the low ones of as few bytes as can hold them */
};

struct relocation_kinds {
    const struct relocation_kind *items;
    size_t count;
};

/* Returns the kinds of an ELF file's machine: none if the machine is unknown. */
struct relocation_kinds relocation_kinds_of(const struct object *object);

/* Returns NULL for an unknown type. */
const struct relocation_kind *relocation_kinds_find(struct relocation_kinds kinds, uint32_t type);

#endif

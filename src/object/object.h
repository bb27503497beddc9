/* An object file, opened through BFD, and its sections. */
#ifndef OBJECT_OBJECT_H
#define OBJECT_OBJECT_H

#include "base/blob.h"
#include "base/damage.h"
#include "base/span_map.h"
#include "object/image.h"

struct section {
    const char *name;
    uint64_t address, size;
    /* Its start when all sections lie end to end, clear of address 0. */
    uint64_t linear;
    bool is_allocated, is_code, is_writable;
    struct bfd_section *bfd_section;
};

struct object {
    const char *path;
    const char *target;
    const struct libbfd *libbfd;
    struct bfd *bfd;
    struct image image;
    struct damage damage;
    struct arena arena;

    bool is_elf, is_coff, is_relocatable, big_endian;
    bool linked_by_gold;
    uint16_t elf_machine;
    uint64_t address_mask;
    const uint8_t *build_id;
    size_t build_id_size;

    struct section *sections;
    size_t section_count;
    struct span_map code_map; /* from a DWARF address to a section that may hold code */

    VEC(struct blob *) inflaters;
    struct bfd_symbol **bfd_symbols;
    long bfd_symbol_count;
    bool symbols_are_dynamic;
};

/* Why a file could not be opened, in GNU's words. GNU says nothing of an empty file. */
struct open_failure {
    char message[4352];
};

/* Returns NULL on failure. `target` is a BFD target name, or NULL. */
struct object *object_open(const char *path, const char *target, struct open_failure *failure);

/* Opens the file that is packed into the named section of `outer`, or returns NULL. */
struct object *object_open_embedded(struct object *outer, const char *section_name);

/* Accepts NULL. */
void object_close(struct object *object);

/* Opens the same bytes again, for BFD to read the debug information by itself. */
struct bfd *object_reopen_bfd(struct object *object);

/* Loads bfd_symbols, on first use. */
void object_load_bfd_symbols(struct object *object);

const struct section *object_find_section(const struct object *object, const char *name);

/* Returns the section of `object` that corresponds to one of its debug file's, or NULL. */
const struct section *object_match_section(const struct object *object, const struct section *twin);

/* Lays out a debug file's sections as in `object`, so that both have the same DWARF addresses. */
void object_share_layout(const struct object *object, struct object *debug_file);

/* Where DWARF has the section. In a relocatable file, that is where we relocate it to. */
static inline uint64_t object_dwarf_address(const struct object *object,
                                            const struct section *section)
{
    return object->is_relocatable ? section->linear : section->address;
}

/* Returns the executable or writable section at a DWARF address, or NULL. */
static inline const struct section *object_code_section(const struct object *object,
                                                        uint64_t dwarf_address)
{
    uint32_t index = span_map_find(&object->code_map, dwarf_address);
    return index == SPAN_NONE ? NULL : &object->sections[index];
}

/* Returns the demangled name, in `arena`, or NULL if the name is not mangled. */
const char *object_demangle(const struct object *object, const char *name, int flags,
                            struct arena *arena);

#endif

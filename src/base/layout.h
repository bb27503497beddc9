/* What a binary's headers say about its addresses, as plain data that every layer can read. */
#ifndef BASE_LAYOUT_H
#define BASE_LAYOUT_H

#include "base/arena.h"
#include "base/span_map.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct section {
    const char *name;
    uint64_t address, size;
    /* Its start if all allocated sections lay end to end. Unlike `address`, this never overlaps
     * another section's, even in a relocatable file or an overlay. */
    uint64_t flat_address;
    uint64_t dwarf_address; /* its address in the DWARF, after any relocation */
    bool is_allocated, is_code, is_writable;
    bool is_thread_local;
    bool is_overlay; /* DWARF has another section at the same addresses. */
    /* It is a separate address space, as WebAssembly's memory is: the program counts both it and
     * the code from 0. `address` is made up to keep the two apart. Only the last section can be
     * one. */
    bool is_own_memory;
};

enum { SMALLEST_PAGE_SIZE = 4096 };

/* What a loader maps in one piece. */
struct segment {
    uint64_t address, size, alignment;
    /* Its place in the original binary. A debug-only copy may have lost this: then `has_offset` is
     * false, and both are 0. */
    uint64_t offset, file_size;
    bool has_offset, is_code, is_writable;
};

/* GNU addr2line's behaviours that depend on the format. An index inherits them from its binary. */
struct conventions {
    bool wraps_addresses;        /* A 32-bit file ignores the high half of an address. */
    bool has_symbol_versions;    /* An @ in a symbol's name starts its version. */
    bool libbfd_names_code;      /* Only libbfd knows how its symbols map to code. */
    bool omits_discriminators;   /* GNU prints none. */
    bool has_relative_addresses; /* The format's usual tools count from the load base. */
    bool drops_underscores;      /* A symbol's leading underscore is not printed. */
    bool has_windows_paths;      /* A backslash in a source's path ends a directory. */
};

struct layout {
    struct conventions conventions;
    bool is_relocatable;
    uint64_t address_mask; /* UINT32_MAX or UINT64_MAX */

    bool has_fixed_address; /* It can be loaded only where it was linked. */
    bool has_load_base;
    uint64_t load_base; /* the link-time address of the first page that a loader maps */

    const uint8_t *build_id; /* NULL if there is none */
    size_t build_id_size;
    uint32_t link_time; /* from a PE header, or 0 */

    struct section *sections;
    size_t section_count;
    /* For a file with many sections: maps an address to the first section that contains it. */
    struct span_map section_map;
    bool has_disjoint_sections; /* always false without `section_map` */

    const struct segment *segments; /* none in a relocatable file */
    size_t segment_count;
};

/* A byte of an allocated section. A NULL section means no position. */
struct section_offset {
    const struct section *section;
    uint64_t offset;
};

/* Returns the link-time address. */
static inline uint64_t position_address(struct section_offset position)
{
    return position.section->address + position.offset;
}

static inline uint64_t position_flat_address(struct section_offset position)
{
    return position.section->flat_address + position.offset;
}

typedef void position_visitor(void *context, struct section_offset position);

/* Builds `section_map`, if there are enough sections to need it. */
void layout_map_sections(struct layout *layout, struct arena *arena);

/* Returns the first section of that name, or NULL. */
const struct section *layout_find_section(const struct layout *layout, const char *name);

/* Returns the position of an address in the first section after `previous` that holds it. Start
 * with NULL. Several sections hold an address in relocatable files and overlays. */
struct section_offset layout_next_position(const struct layout *layout, uint64_t address,
                                           const struct section *previous);

/* Returns the first segment that holds the address, or NULL. */
const struct segment *layout_find_segment(const struct layout *layout, uint64_t address);

/* Returns what to add to a variable's address in the program to get its address in the layout. That
 * is 0 unless a section `is_own_memory`. */
uint64_t layout_variable_base(const struct layout *layout);

/* Finds the extent of the allocated sections. Returns false if there is none. */
bool layout_extent(const struct layout *layout, uint64_t *low, uint64_t *high);

static inline size_t layout_section_index(const struct layout *layout,
                                          const struct section *section)
{
    return (size_t)(section - layout->sections);
}

/* Returns what to add to an address in `from` to get the same one in `to`, another file of the same
 * build. They can differ because a PDB has no image base. */
static inline uint64_t layout_shift(const struct layout *from, const struct layout *to)
{
    return to->conventions.has_relative_addresses ? to->load_base - from->load_base : 0;
}

enum { BUILD_ID_SIZE_LIMIT = 128 };

/* Returns the ID in hexadecimal, or NULL if it is empty or too long. */
const char *build_id_text(const uint8_t *id, size_t size, struct arena *arena);

#endif

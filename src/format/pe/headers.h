/* The headers of a PE image. A PDB has a copy of some of them. */
#ifndef FORMAT_PE_HEADERS_H
#define FORMAT_PE_HEADERS_H

#include "base/arena.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "format/object.h"

#include <stdbool.h>
#include <stdint.h>

struct pe_headers {
    uint16_t machine;
    bool has_symbols, is_64_bit;
    uint32_t link_time;
    uint64_t image_base;
    struct cursor section_headers;

    /* From the CodeView record. MinGW writes one without a name, to serve as a build ID. */
    const char *pdb_name; /* or NULL */
    const uint8_t *guid;  /* or NULL */
    uint32_t age;
};

/* Returns false if the file is no PE image. All but the CodeView record can be read from the file's
 * first bytes alone. */
bool pe_read_headers(struct cursor file, struct pe_headers *headers);

/* Returns the size in memory of a section, counted from 1, or else 0. */
uint32_t pe_virtual_size(const struct pe_headers *headers, unsigned section_number);

/* True if the image names a PDB, and has no symbols or DWARF of its own. */
bool pe_leaves_all_to_pdb(const struct pe_headers *headers);

/* Sets the layout's link time, and its build ID: the GUID's bytes in the order of its text form,
 * and then the age unless that is 1. */
void pe_set_build_id(const struct pe_headers *headers, struct layout *layout, struct arena *arena);

/* Describes an object whose state is a `struct stored_file`. The sections' bytes are in `file`, if
 * that is not NULL. */
void pe_describe(struct object *object, const struct pe_headers *headers,
                 const struct cursor *file);

extern const struct conventions pe_conventions;

#endif

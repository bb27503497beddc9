/* A file that libbfd has recognised. The formats that it opens are built from these parts. */
#ifndef FORMAT_BFD_FILE_H
#define FORMAT_BFD_FILE_H

#include "base/blob.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/vec.h"
#include "format/bfd/libbfd.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bfd_file;

/* Changes `copy`, which holds `size` bytes of the file from `offset`, before libbfd sees them. */
typedef void bfd_patcher(const struct bfd_file *file, uint8_t *copy, uint64_t offset, size_t size);

/* The `state` of an object that libbfd has opened starts with this. */
struct bfd_file {
    struct object *object;
    const char *target;
    const struct libbfd *libbfd;
    bfd *bfd;
    asection **sections; /* parallel to the layout's */
    asymbol **symbols;   /* NULL until they are loaded */
    size_t symbol_count;

    VEC(struct blob *) inflaters;
    /* Parallel to the layout's sections, once one has to be relocated or joined to others. */
    struct section_part *parts;

    bfd_patcher *patch; /* NULL unless libbfd refused the file as it is */
    /* Optional. Relocates `output`, which is a copy of `stored`. Returns false if the result is
     * unusable. */
    bool (*relocate)(struct bfd_file *file, asection *section, struct cursor stored,
                     uint8_t *output);
    /* With `relocate`. Returns a blob whose parts are relocated as they are read, or NULL if the
     * section has to be relocated all at once. */
    struct blob *(*relocate_lazily)(struct bfd_file *file, asection *section, struct blob *stored);
    unsigned machine_number; /* for messages about relocation */
};

/* Returns NULL for an object that libbfd did not open. */
struct bfd_file *bfd_file_of(const struct object *object);

/* Makes the object's state, zeroed, with room for `size` bytes in all. */
struct bfd_file *bfd_file_create(struct object *object, const char *target, size_t size);

/* Has libbfd recognise the file. A native file, which is for this program's own machine, does not
 * need the multiarch libbfd. If libbfd refuses the file and `patch` is not NULL, it tries again on
 * patched bytes. */
bool bfd_file_recognise(struct bfd_file *file, bool is_native, bfd_patcher *patch,
                        struct error *error);

/* Fills in the object's layout and properties from libbfd. */
void bfd_file_describe(struct bfd_file *file);

/* Finishes opening a recognised file whose format we have no reader for, so that libbfd does all
 * the reading. This sets the object's format. */
void bfd_file_open_as_other(struct bfd_file *file);

typedef VEC(struct segment) segment_vec;

/* Moves the segments into the layout. */
void bfd_file_set_segments(struct bfd_file *file, segment_vec *segments);

/* Makes a segment of each section, as PE and most other formats load them, and sets the load
 * base. */
void bfd_file_segments_from_sections(struct bfd_file *file);

/* Opens the same bytes again, for libbfd to read the debug information by itself. Returns NULL on
 * failure, and warns if the cause is that libbfd cannot relocate for this machine. */
bfd *bfd_file_reopen(struct bfd_file *file);

void bfd_file_load_symbols(struct bfd_file *file);

/* Returns the address that relocations are to use for a section, and sets it as libbfd's VMA. */
uint64_t bfd_file_place_section(struct bfd_file *file, const struct section *section);

/* A `relocate` that uses libbfd's own relocation code. */
bool bfd_file_relocate(struct bfd_file *file, asection *section, struct cursor stored,
                       uint8_t *output);

/* Methods of `struct format`. */
void bfd_file_close(struct object *object);
const struct section *bfd_file_find_section(const struct object *object, const char *name);
bool bfd_file_has_section(const struct object *object, const char *name);
struct blob *bfd_file_load_section(struct object *object, const char *name);
struct cursor bfd_file_bytes_at(struct object *object, struct section_offset position);
struct symbol_table *bfd_file_open_symbols(struct object *source, struct object *binary,
                                           enum symbol_table_kind kind);

#define BFD_FILE_METHODS                                                                           \
    .close = bfd_file_close, .find_section = bfd_file_find_section,                                \
    .has_section = bfd_file_has_section, .load_section = bfd_file_load_section,                    \
    .bytes_at = bfd_file_bytes_at

#endif

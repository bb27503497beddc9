/* An object file, opened through libbfd or from a saved index, and its sections. */
#ifndef OBJECT_OBJECT_H
#define OBJECT_OBJECT_H

#include "base/arena.h"
#include "base/blob.h"
#include "base/error.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/span_map.h"
#include "base/vec.h"
#include "index/file.h"
#include "machine/machine.h"
#include "object/libbfd.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct object {
    const char *path;
    const char *target;
    struct image image;
    struct damage damage;
    struct arena arena;

    struct layout layout;
    const struct machine *machine;
    bool big_endian;
    char leading_char; /* that the format puts before every symbol, or 0 */
    bool linked_by_gold;
    bool is_position_independent;
    bool dwarf_is_relocated;  /* to the sections' linear addresses */
    struct span_map code_map; /* from a DWARF address to the section likeliest to hold code */
    VEC(const struct section *) overlays; /* by address, then in the order of the headers */

    struct index_file *index; /* If the file is a saved index, it has this and no BFD. */
    bool is_index_of_dwarf;   /* and not just of symbols */

    const struct libbfd *libbfd;
    struct bfd *bfd;
    bool hides_machine_sections;       /* from libbfd, which would refuse the file */
    struct bfd_section **bfd_sections; /* parallel to the layout's */
    struct bfd_symbol **bfd_symbols;
    size_t bfd_symbol_count;

    VEC(struct blob *) inflaters;
    /* Both are made when a section first has to be relocated or joined to others. */
    struct section_part *parts; /* parallel to the layout's sections */
    struct relocation_index *relocations;
};

/* Reads only headers, and keeps no descriptor. `target` is a BFD target name, or NULL. On failure
 * it returns NULL, and the error is in GNU's words. */
struct object *object_open(const char *path, const char *target, const struct log_sink *log,
                           struct error *error);

/* Opens a compressed file that is stored inside `outer`, or returns NULL. */
struct object *object_open_packed(const struct object *outer, const uint8_t *data, size_t size);

/* Accepts NULL. */
void object_close(struct object *object);

/* Opens the same bytes again, for BFD to read the debug information by itself. */
struct bfd *object_reopen_bfd(struct object *object);

/* Loads bfd_symbols, on first use. */
void object_load_bfd_symbols(struct object *object);

static inline size_t object_section_index(const struct object *object,
                                          const struct section *section)
{
    return (size_t)(section - object->layout.sections);
}

/* Returns the section of `object` that corresponds to one of `other`, or NULL. One of the two files
 * is the other's debug file. */
const struct section *object_match_section(const struct object *object, const struct object *other,
                                           const struct section *section);

/* Lays out a debug file's sections as in `object`, so that both have the same DWARF addresses. */
void object_share_layout(const struct object *object, struct object *debug_file);

/* Where DWARF has the section. In a relocatable file, that is where we relocate it to. */
static inline uint64_t object_dwarf_address(const struct object *object,
                                            const struct section *section)
{
    return object->dwarf_is_relocated ? section->linear : section->address;
}

/* Returns the section at a DWARF address, or NULL. Of several, it prefers an executable one. */
static inline const struct section *object_code_section(const struct object *object,
                                                        uint64_t dwarf_address)
{
    uint32_t index = span_map_find(&object->code_map, dwarf_address);
    return index == SPAN_NONE ? NULL : &object->layout.sections[index];
}

#endif

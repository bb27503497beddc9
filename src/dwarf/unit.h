/* Units: their headers, their root DIEs, and the values that are relative to them. */
#ifndef DWARF_UNIT_H
#define DWARF_UNIT_H

#include "base/threads.h"
#include "dwarf/abbrev.h"
#include "dwarf/address.h"
#include "dwarf/die.h"
#include "dwarf/file.h"
#include "dwarf/form.h"
#include "dwarf/scratch.h"

#include <stdbool.h>
#include <stdint.h>

struct unit {
    uint64_t offset;
    struct once opened;
    bool valid;
    struct dwarf_file *file;
    struct encoding encoding;
    uint64_t root_offset, end;
    uint64_t abbrev_offset;
    _Atomic(const struct abbrev_table *) abbrevs;

    bool has_code; /* not a type unit, nor a partial unit that only declares things */
    bool has_lines;
    uint16_t language;
    const char *comp_dir; /* NULL if it is absent or empty */
    uint64_t line_offset;
    uint64_t base_address;
    uint64_t str_offsets_base, addr_base, rnglists_base, gnu_ranges_base;

    const char *dwo_name; /* set in a skeleton */
    uint64_t dwo_id;
    const struct unit *skeleton; /* set in a split unit */
};

/* Returns the unit in the linked file, which has the addresses and the line table: a split unit's
 * skeleton, or else the unit itself. */
static inline const struct unit *unit_linked(const struct unit *unit)
{
    return unit->skeleton ? unit->skeleton : unit;
}

/* Returns the unit whose header is at `offset`, or NULL if it is damaged or only fills a gap. Any
 * thread may ask. */
struct unit *unit_at(struct dwarf_file *file, uint64_t offset, struct scratch *scratch);

/* Reads the root DIE, if possible without compiling the unit's other abbreviations. */
const struct abbrev *unit_read_root(struct unit *unit, struct scratch *scratch, struct die *root);

/* A reader for the unit's DIEs, from `offset` in .debug_info on. */
struct die_reader unit_reader(struct unit *unit, uint64_t offset, struct scratch *scratch);

/* The same with a detailed table, for reading a variable or a type. */
struct die_reader unit_detailed_reader(struct unit *unit, uint64_t offset, struct scratch *scratch);

/* Returns NULL if the value is no string or cannot be read. `home` is the section it came from. */
const char *unit_string(const struct unit *unit, struct value value, enum dwarf_section_id home);
const char *unit_string_field(const struct unit *unit, const struct die *die, enum field field);

/* These two give an address as it is stored. Pass it to unit_convert_address before comparing
 * it. */
bool unit_indexed_address(const struct unit *unit, uint64_t index, uint64_t *address);
bool unit_address(const struct unit *unit, struct value value, uint64_t *address);

/* Converts a stored address to the form that the file's sections and symbols use. */
static inline uint64_t unit_convert_address(const struct unit *unit, uint64_t address)
{
    const struct unit *linked = unit_linked(unit);
    return address_convert(linked->file->address_rule, address, linked->encoding.address_size);
}

/* Follows a reference. Returns the target's unit and sets `offset`, or returns NULL. */
struct unit *unit_follow(struct unit *unit, struct value reference, uint64_t *offset,
                         struct scratch *scratch);

static inline uint64_t unit_max_address(const struct unit *unit)
{
    return UINT64_MAX >> (64 - 8 * unit->encoding.address_size);
}

/* True for -1 and -2, with which linkers mark discarded code. An offset added to either would wrap
 * round into live code. */
static inline bool unit_is_high_tombstone(const struct unit *unit, uint64_t address)
{
    return address >= unit_max_address(unit) - 1;
}

#endif

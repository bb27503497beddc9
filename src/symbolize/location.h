/* Where in a module to look, and how addresses, symbols and return addresses lead there. */
#ifndef SYMBOLIZE_LOCATION_H
#define SYMBOLIZE_LOCATION_H

#include "base/layout.h"
#include "symbolize/module.h"

#include <stdint.h>

/* Zero is nowhere, whose answer is not-found. */
struct location {
    enum { LOCATION_NOWHERE, LOCATION_ADDRESS, LOCATION_OFFSET } kind;
    uint64_t value;
    const struct section *section; /* that an offset is in */
};

static inline struct location location_of_address(uint64_t address)
{
    return (struct location){LOCATION_ADDRESS, address, NULL};
}

static inline struct location location_in_section(const struct section *section, uint64_t offset)
{
    return (struct location){LOCATION_OFFSET, offset, section};
}

/* Returns the address as the file was linked. */
static inline uint64_t location_address(struct location location)
{
    return (location.section ? location.section->address : 0) + location.value;
}

/* Returns the location of an address that was counted from the symbol. It stays in the symbol's
 * section if it can, as other sections may have the same addresses. */
struct location location_from_symbol(const struct layout *layout,
                                     const struct module_symbol *symbol, uint64_t address);

/* Returns the location of an offset in the file, as the file was when it was loaded. That is
 * nowhere if no segment holds it. A debug-only copy made by objcopy has lost its offsets: those of
 * ELF code and constants can as a rule be worked out, and the rest are nowhere. */
struct location location_of_file_offset(const struct layout *layout, uint64_t offset);

/* Returns the location of a run-time address within an executable mapping of the file.
 * `file_offset` is the address's, or NULL if it is unknown. Returns nowhere if the mapping cannot
 * be this file's: it must hold all of a segment of code, and be no larger than a loader makes it.
 * Another build whose code fills the same pages cannot be told from this one. With no offset, from
 * the caller or in the file, neither can two segments of one size, which gives nowhere. */
struct location location_in_mapping(const struct layout *layout, uint64_t address,
                                    uint64_t mapping_start, uint64_t mapping_size,
                                    const uint64_t *file_offset);

/* Returns the first place that the location can mean. */
struct place location_first_place(const struct layout *layout, struct location location);

#endif

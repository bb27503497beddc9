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

/* Returns the location of an address that was counted from the symbol. It stays in the symbol's
 * section if it can, as other sections may have the same addresses. */
struct location location_from_symbol(const struct layout *layout,
                                     const struct module_symbol *symbol, uint64_t address);

/* Returns the first place that the location can mean. */
struct place location_first_place(const struct layout *layout, struct location location);

/* Returns how far a return address is past the last byte of its call that has the call's line. */
uint64_t distance_to_call(const struct layout *layout, uint64_t return_address);

#endif

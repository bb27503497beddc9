/* An address to look up in a file, and conversions to it from symbols, file offsets and return
 * addresses. */
#ifndef MODULES_QUERY_ADDRESS_H
#define MODULES_QUERY_ADDRESS_H

#include "base/layout.h"
#include "format/symbol.h"
#include "modules/module.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is ADDRESS_NOWHERE. */
struct query_address {
    enum { ADDRESS_NOWHERE, ADDRESS_LINKED, ADDRESS_IN_SECTION } kind;
    uint64_t value;
    const struct section *section; /* for ADDRESS_IN_SECTION */
};

static inline struct query_address linked_address(uint64_t address)
{
    return (struct query_address){ADDRESS_LINKED, address, NULL};
}

static inline struct query_address address_in_section(const struct section *section,
                                                      uint64_t offset)
{
    return (struct query_address){ADDRESS_IN_SECTION, offset, section};
}

/* Returns the address as the file was linked. */
static inline uint64_t as_linked(struct query_address target)
{
    return (target.section ? target.section->address : 0) + target.value;
}

/* Returns the first position that the address can mean. */
static inline struct section_offset first_position_of(const struct layout *layout,
                                                      struct query_address target)
{
    if (target.kind == ADDRESS_LINKED)
        return layout_next_position(layout, target.value, NULL);
    if (target.kind == ADDRESS_IN_SECTION && target.section->is_allocated &&
        target.value < target.section->size)
        return (struct section_offset){target.section, target.value};
    return (struct section_offset){0};
}

#define NO_SECTION UINT32_MAX

/* A position with a section index instead of a pointer, so that it stays valid if the module is
 * reopened or leaves the cache. With NO_SECTION, `offset` is an address outside all sections. */
struct indexed_position {
    uint64_t offset;
    uint32_t section;
};

static inline struct indexed_position index_position(const struct layout *layout,
                                                     struct query_address target)
{
    struct section_offset position = first_position_of(layout, target);
    if (!position.section)
        return (struct indexed_position){as_linked(target), NO_SECTION};
    return (struct indexed_position){position.offset,
                                     (uint32_t)layout_section_index(layout, position.section)};
}

static inline uint64_t symbol_address(const struct symbol *symbol)
{
    return (symbol->section ? symbol->section->address : 0) + symbol->value;
}

/* Returns the source file of a local symbol, or NULL. */
static inline const char *symbol_source_file(const struct symbol *symbol)
{
    return symbol->file && *symbol->file ? symbol->file : NULL;
}

/* Locates an address that was counted from a symbol, or with `is_return` the call before it. It
 * stays in the symbol's section if it can, as other sections may have the same addresses. */
struct query_address locate_from_symbol(struct module *module, const struct symbol *symbol,
                                        uint64_t address, bool is_return);

/* Strips non-address bits, such as a pointer authentication code, from the top of a return address.
 * `bias` is the module's load bias. */
uint64_t strip_return_address(const struct module *module, uint64_t address, uint64_t bias);

/* Steps back from a return address to the last byte that has the call's line. */
struct query_address locate_call(struct module *module, struct query_address returned_to);

/* Locates an address that may include an image base, in a file that records none, such as a PDB. */
struct query_address locate_with_any_base(const struct layout *layout, uint64_t address);

/* Converts a file offset to an address. Returns ADDRESS_NOWHERE if no segment has the offset, which
 * is common in a debug-only copy. */
struct query_address locate_file_offset(const struct layout *layout, uint64_t offset);

#endif

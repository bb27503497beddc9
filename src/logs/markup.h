/* LLVM's symbolizer markup: elements such as "{{{bt:0:0x401136}}}", and the modules and mappings
 * that they refer to. */
#ifndef LOGS_MARKUP_H
#define LOGS_MARKUP_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/vec.h"
#include "logs/text.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MARKUP_FIELD_LIMIT = 8,
    MARKUP_MODULE_LIMIT = 4096,
    MARKUP_MAPPING_LIMIT = 4 * MARKUP_MODULE_LIMIT
};

struct markup_element {
    struct text whole, tag;
    struct text fields[MARKUP_FIELD_LIMIT];
    size_t field_count; /* Any beyond the limit are a part of the last. */
};

/* Finds the first element, and advances the text past it. */
bool markup_take_element(struct text *text, struct markup_element *element);

struct markup_module {
    uint64_t id;
    const char *name, *build_id;
};

struct markup_mapping {
    uint64_t start, size;
    uint64_t file_address; /* of its start */
    const struct markup_module *module;
    char rights[sizeof "rwx"];
};

/* A zeroed struct is empty. */
struct markup_context {
    struct table modules;
    VEC(struct markup_mapping) mappings; /* by address */
    struct arena arena;
};

void markup_context_reset(struct markup_context *context);

/* These return what they added, or NULL if the element is malformed, clashes with an earlier one or
 * passes a limit. A mapping lasts until the next is added. */
const struct markup_module *markup_add_module(struct markup_context *context,
                                              const struct markup_element *element);
const struct markup_mapping *markup_add_mapping(struct markup_context *context,
                                                const struct markup_element *element);

/* A "bt", "pc" or "data" element. */
struct markup_address {
    enum { MARKUP_BACKTRACE, MARKUP_CODE, MARKUP_DATA } kind;
    uint64_t address, frame_number;
    bool is_return;
    const struct markup_mapping *mapping; /* or NULL */
};

/* Returns false for any other element, and for a malformed one. */
bool markup_read_address(const struct markup_context *context, const struct markup_element *element,
                         struct markup_address *found);

static inline uint64_t markup_file_address(const struct markup_address *found)
{
    return found->address - found->mapping->start + found->mapping->file_address;
}

#endif

/* What the rest of this folder needs of a module, and a front end does not. */
#ifndef SYMBOLIZE_MODULE_INTERNAL_H
#define SYMBOLIZE_MODULE_INTERNAL_H

#include "base/answer.h"
#include "base/error.h"
#include "base/image.h"
#include "base/layout.h"
#include "dwarf/scratch.h"
#include "index/writer.h"
#include "locate/file_search.h"
#include "object/object.h"
#include "resolve/resolver.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct search_options module_search_options(const struct module_options *options);

const struct module_options *module_options_of(const struct module *module);

/* Makes a module that owns the object. */
struct module *module_adopt(struct object *object, const struct module_options *options);

/* The binary's, even if the module answers from the cache. */
const struct image *module_image(const struct module *module);

/* Estimates the memory that the module can come to use, from the files that it has opened. */
uint64_t module_footprint(const struct module *module);

struct object *module_object(const struct module *module);

/* Opens the resolver on first use. */
struct resolver *module_resolver(struct module *module);

/* As resolver_look_ahead and resolver_find, but they get round a damaged entry of the cache. The
 * places may be overwritten. */
void module_look_ahead(struct module *module, struct place *places, size_t count,
                       struct scratch_pool *scratch);
void module_find(struct module *module, struct answer *answer, struct scratch_pool *scratch);

/* Does the work of module_write_index, up to saving the file. */
bool module_make_index(struct module *module, struct index_writer *writer, struct reason *shortfall,
                       struct error *error);

/* See code.h. */
uint32_t module_instruction_at(struct module *module, struct place place);
bool module_is_trampoline(struct module *module, struct place place);

/* True once either has met damage in an index. Then no call can be told from its return address. */
bool module_code_is_damaged(const struct module *module);

#endif

/* What the rest of this folder needs of a module, and a front end does not. */
#ifndef SYMBOLIZE_MODULE_INTERNAL_H
#define SYMBOLIZE_MODULE_INTERNAL_H

#include "base/layout.h"
#include "locate/file_search.h"
#include "object/object.h"
#include "resolve/resolver.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stdint.h>

struct search_options module_search_options(const struct module_options *options);

/* Makes a module that owns the object. */
struct module *module_adopt(struct object *object, const struct module_options *options);

/* Estimates the memory that the module can come to use, from the files that it has opened. */
uint64_t module_footprint(const struct module *module);

struct object *module_object(const struct module *module);

/* Opens the resolver on first use. */
struct resolver *module_resolver(struct module *module);

/* See code.h. */
uint32_t module_instruction_at(struct module *module, struct place place);
bool module_is_trampoline(struct module *module, struct place place);

/* True once either has met damage in an index. Then no call can be told from its return address. */
bool module_code_is_damaged(const struct module *module);

#endif

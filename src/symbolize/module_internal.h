/* What the rest of this folder needs of a module, and a front end does not. */
#ifndef SYMBOLIZE_MODULE_INTERNAL_H
#define SYMBOLIZE_MODULE_INTERNAL_H

#include "base/cursor.h"
#include "base/layout.h"
#include "resolve/resolver.h"
#include "symbolize/module.h"

/* Opens the resolver on first use. */
struct resolver *module_resolver(struct module *module);

/* See contents_at. */
struct cursor module_code_at(const struct module *module, struct place place);

#endif

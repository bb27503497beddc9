/* What a batch needs of a module, and a front end does not. */
#ifndef SYMBOLIZE_MODULE_INTERNAL_H
#define SYMBOLIZE_MODULE_INTERNAL_H

#include "resolve/resolver.h"
#include "symbolize/module.h"

/* Opens the resolver on first use. */
struct resolver *module_resolver(struct module *module);

#endif

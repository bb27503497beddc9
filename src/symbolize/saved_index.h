/* Saves all that a module can answer as an index, which module_open opens like any binary. */
#ifndef SYMBOLIZE_SAVED_INDEX_H
#define SYMBOLIZE_SAVED_INDEX_H

#include "base/error.h"
#include "symbolize/module.h"

#include <stdbool.h>

/* The module must have been opened to give function details. Progress goes to the module's log. */
bool module_write_index(struct module *module, const char *path, struct error *error);

#endif

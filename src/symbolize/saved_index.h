/* Saves all that a module can answer as an index, which module_open opens like any binary. */
#ifndef SYMBOLIZE_SAVED_INDEX_H
#define SYMBOLIZE_SAVED_INDEX_H

#include "base/answer.h"
#include "base/error.h"
#include "symbolize/module.h"

#include <stdbool.h>

/* The module must have been opened to give function details. Progress goes to the module's log.
 * `shortfall` says why the index lacks lines or frames that more debug information would give. */
bool module_write_index(struct module *module, const char *path, struct reason *shortfall,
                        struct error *error);

#endif

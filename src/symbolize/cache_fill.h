/* Writes a module's index into the cache, with a record of all that it was made from. */
#ifndef SYMBOLIZE_CACHE_FILL_H
#define SYMBOLIZE_CACHE_FILL_H

#include "base/error.h"
#include "symbolize/module.h"

#include <stdbool.h>

/* Succeeds at once if the cache has a good entry. Unless it is to wait for other writers, it gives
 * way to them and fails. */
bool module_fill_cache(const struct module *module, bool waits, struct error *error);

#endif

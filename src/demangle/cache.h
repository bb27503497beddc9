/* The demangled forms of one file's names. They are found by the address of the mangled name, which
 * must last as long as the cache. Any number of workers may ask at once. */
#ifndef DEMANGLE_CACHE_H
#define DEMANGLE_CACHE_H

#include "base/settings.h"

#include <stddef.h>

struct demangle_cache;

/* `leading_char` is what the file puts before every symbol, or 0. */
struct demangle_cache *demangle_cache_create(char leading_char, struct demangler demangler);

/* Accepts NULL. */
void demangle_cache_free(struct demangle_cache *cache);

/* Makes room for about this many more names. The table grows only here, and no other thread may be
 * using the cache meanwhile. */
void demangle_cache_expect(struct demangle_cache *cache, size_t count);

/* Returns the demangled form, or else the name. A worker other than the main one gets NULL if its
 * stack may be too small for the name. */
const char *demangle_cache_get(struct demangle_cache *cache, const char *name, size_t worker);

#endif

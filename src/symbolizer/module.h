/* A module: one binary, opened in its format or from the cache of indexes, and the resolver for it.
 * Any number can be open at once, as none keeps a descriptor. */
#ifndef SYMBOLIZER_MODULE_H
#define SYMBOLIZER_MODULE_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/problem.h"
#include "format/object.h"
#include "index/cache/entry.h"
#include "source/debug_info.h"
#include "source/resolver.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stdint.h>

struct module {
    const char *path;
    const struct resolver_context *context;
    struct object *object;      /* the binary, or its entry in the cache */
    struct resolver *resolver;  /* NULL until the first question */
    const struct image *image;  /* the binary's, in either case */
    struct watched_files files; /* all that it reads in place */

    struct cache_entry *entry; /* NULL if the cache cannot serve the binary */
    bool is_from_cache;
    struct image unread_binary; /* mapped after a hit, only to notice if it is overwritten */
    /* These were for an entry that proved damaged. Results may still point into them. */
    struct object *abandoned_object;
    struct resolver *abandoned_resolver;

    struct table demangled; /* by the address of the mangled name, which lasts as long as we do */
    struct arena arena;
};

/* Reads only the headers: debug files are sought at the first question. Returns NULL on failure.
 * The context must outlive the module. */
struct module *module_open(const char *path, const struct resolver_context *context,
                           struct error *error);

/* Makes a module that owns the object. */
struct module *module_adopt(struct object *object, const struct resolver_context *context);

/* Accepts NULL. All the module's strings and sections go with it. */
void module_close(struct module *module);

void module_open_resolver(struct module *module);

static inline struct resolver *module_resolver(struct module *module)
{
    if (!module->resolver)
        module_open_resolver(module);
    return module->resolver;
}

static inline struct symbols *module_symbols(struct module *module)
{
    return resolver_info(module_resolver(module))->symbols;
}

bool module_leave_cache(struct module *module);

/* Any read can show that an entry of the cache is damaged, so call this after each question. If it
 * returns true, the module now reads the binary itself, and the question must be asked again. The
 * sections are then other structures with the same indexes. That happens at most once. */
static inline bool module_must_retry(struct module *module)
{
    return module && module->is_from_cache && module->object->damage.found &&
           module_leave_cache(module);
}

/* Reads all of an entry of the cache, before work that could not start again. */
void module_verify(struct module *module);

/* Estimates the memory that the module can come to use, from the files that it has opened. */
uint64_t module_footprint(const struct module *module);

#endif

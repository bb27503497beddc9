/* A module: one binary, opened in its format or from the cache of indexes, and the resolver for it.
 * Any number can be open at once, as none keeps a descriptor. */
#ifndef MODULES_MODULE_H
#define MODULES_MODULE_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/compiler.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/problem.h"
#include "cache/entry.h"
#include "changes/stamps.h"
#include "debug_files/apple.h"
#include "demangle/cache.h"
#include "format/object.h"
#include "source/debug_info.h"
#include "source/resolver.h"
#include "symbols/symbols.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct module {
    struct binary_summary summary;
    const char *path;
    const char *architecture; /* of a Mach-O slice, or NULL */
    struct resolver_context context;
    struct object *object;     /* the binary, or its entry in the cache */
    struct resolver *resolver; /* NULL until the first question */
    const struct image *image; /* the binary's, in either case */
    uint64_t stamp;            /* identifies the binary and its slice */
    /* Covers every mapped file, and with MODULE_FOLLOWS_FILES every path that was searched. */
    struct stamps stamps;
    bool is_overwritten;
    uint64_t last_check; /* lets passes.c call module_check once for many results */

    struct cache_entry *entry; /* NULL if the cache cannot serve the binary */
    bool is_from_cache;
    struct image unread_binary; /* mapped after a hit, only to notice if it is overwritten */
    struct object *binary;      /* opened after a hit, if its code is needed */
    /* Left from a damaged cache entry, and kept because results may still point into them. */
    struct object *abandoned_object;
    struct resolver *abandoned_resolver;

    bool has_read_release;
    const char *kernel_release;

    struct demangle_cache *demangled; /* NULL until names are expected */
    struct arena arena;
};

/* A MODULE_FOLLOWS_FILES module stamps the paths that it searches, so that it can tell when it is
 * out of date. */
enum module_kind { MODULE_FIXED, MODULE_FOLLOWS_FILES };

/* Reads only the headers: debug files are sought at the first question. Returns NULL on failure.
 * What the context points to must outlive the module. */
struct module *module_open(struct object_name name, struct resolver_context context,
                           enum module_kind kind, struct error *error);

/* Makes a module that owns the object. */
struct module *module_adopt(struct object *object, struct resolver_context context,
                            enum module_kind kind);

/* Accepts NULL. Invalidates all of the module's strings and sections. */
void module_close(struct module *module);

static inline const struct layout *module_layout(const struct module *module)
{
    return &module->object->layout;
}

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

/* Returns the binary itself, also if the module answers from the cache. Returns NULL if it is
 * gone. */
struct object *module_binary(struct module *module);

/* As kernel_release_read. */
const char *module_kernel_release(struct module *module);

static inline bool module_has_damaged_entry(const struct module *module)
{
    return module && module->is_from_cache && module->object->damage.found;
}

/* Switches from a damaged cache entry to the binary. Section pointers change, but section indexes
 * do not. If the binary cannot be opened, the damaged entry stays in use. */
void module_leave_cache(struct module *module);

/* A callback that reads from modules. Returns the module that it read, or NULL. If it read several,
 * it must return one with a damaged cache entry if there is any. */
typedef struct module *module_question(void *context);

/* Calls `question`. Any read can reveal a damaged cache entry; the module then switches to its
 * binary and the call is repeated. That happens at most once for each module. */
ALWAYS_INLINE void module_ask(module_question *question, void *context)
{
    for (struct module *module; module_has_damaged_entry(module = question(context));)
        module_leave_cache(module);
}

/* Checks all of the module's cache entry, if it has one, before work that cannot be retried. */
void module_verify(struct module *module);

/* As stamps_check, and sets `is_overwritten`. */
enum file_change module_check(struct module *module);

/* Returns the path of the binary or debug file that was overwritten. */
const char *module_overwritten_path(const struct module *module);

/* Prepares `demangled` for the names in this many answers. */
void module_expect_names(struct module *module, size_t answer_count);

/* In bytes. The kernel can reclaim the pages of mapped files, so they count only as address
 * space. */
struct footprint {
    uint64_t allocated, address_space;
};

/* Estimates the module's peak memory use. This triggers the search for its debug files. */
struct footprint module_footprint(struct module *module);

/* True if reopening the module would take microseconds and repeat no warning: its file is small and
 * undamaged, and it has searched for no other file. */
bool module_is_cheap(struct module *module);

#endif

#include "symbolizer/module.h"

#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/vec.h"
#include "compress/unpack.h"
#include "demangle/demangle.h"
#include "index/cache/writer.h"
#include "symbolizer/symbolizer.h"

#include <stdlib.h>

struct demangled_name {
    uint64_t mangled;
    const char *text;
};

static struct module *create_module(const char *path, const struct resolver_context *context)
{
    struct module *module = memory_zeroed(1, sizeof *module);
    module->path = arena_copy_string(&module->arena, path);
    module->context = context;
    return module;
}

/* Returns true if that gave the module its object. `opened` is the binary's image, or NULL. */
static bool try_cache(struct module *module, const struct image *opened)
{
    const struct settings *settings = module->context->search.settings;
    if (!settings->cache.is_enabled)
        return false;
    struct cache_entry *entry = ARENA_NEW(&module->arena, struct cache_entry);
    struct error error;
    if (cache_entry_locate(entry, module->path, &module->context->search, &module->arena, &error)) {
        module->entry = entry;
        module->object = cache_entry_use(entry, opened, &module->unread_binary, &error);
    }
    module->is_from_cache = module->object != NULL;
    if (!module->is_from_cache)
        log_failed_step(&settings->log, &error.problem, "cache: not used for '%s': ", module->path);
    return module->is_from_cache;
}

static struct module *finish_opening(struct module *module)
{
    module->image = module->is_from_cache ? &module->unread_binary : &module->object->image;
    /* A compressed file is copied as it is opened, so it may change, with or without the cache. */
    if (!image_is_packed(module->image))
        watched_files_add(&module->files, module->path, module->image);
    return module;
}

struct module *module_adopt(struct object *object, const struct resolver_context *context)
{
    struct module *module = create_module(object->path, context);
    if (!object->has_answers && try_cache(module, &object->image))
        object_close(object);
    else
        module->object = object;
    return finish_opening(module);
}

struct module *module_open(const char *path, const struct resolver_context *context,
                           struct error *error)
{
    struct module *module = create_module(path, context);
    if (!try_cache(module, NULL))
        module->object = object_open(path, context->search.settings->target,
                                     &context->search.settings->log, error);
    if (module->object)
        return finish_opening(module);
    module_close(module);
    return NULL;
}

void module_close(struct module *module)
{
    if (!module)
        return;
    table_free(&module->demangled);
    resolver_close(module->resolver);
    object_close(module->object);
    resolver_close(module->abandoned_resolver);
    object_close(module->abandoned_object);
    image_close(&module->unread_binary);
    VEC_FREE(&module->files.all);
    arena_free(&module->arena);
    free(module);
}

void module_open_resolver(struct module *module)
{
    module->resolver = resolver_open(module->object, module->context, &module->files);
    /* The writer starts before the first answer, as a client may tire of waiting and kill us. */
    if (module->entry && !module->object->has_answers)
        cache_request_writer(module->entry, resolver_info(module->resolver)->size);
}

bool module_leave_cache(struct module *module)
{
    module->is_from_cache = false;
    struct object *binary = cache_entry_abandon(module->entry, module->object, module->image);
    if (!binary)
        return false;
    module->abandoned_object = module->object;
    module->abandoned_resolver = module->resolver;
    module->object = binary;
    module_open_resolver(module);
    return true;
}

void module_verify(struct module *module)
{
    if (module->is_from_cache && !cache_entry_is_intact(module->object))
        module_leave_cache(module);
}

uint64_t module_footprint(const struct module *module)
{
    return module->object->image.size +
           (module->resolver ? resolver_info(module->resolver)->size : 0);
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const struct layout *module_layout(const struct module *module)
{
    return &module->object->layout;
}

const char *module_demangle(struct module *module, const char *name)
{
    char leading_char = module->object->leading_char;
    struct demangler demangler = module->context->search.settings->demangler;
    if (!demangle_may_change(name, leading_char, demangler))
        return name;
    struct demangled_name *known =
        table_intern(&module->demangled, (uintptr_t)name, &module->arena, sizeof *known);
    if (!known->text) {
        const char *text = demangle_name(name, leading_char, demangler, &module->arena);
        known->text = text ? text : name;
    }
    return known->text;
}

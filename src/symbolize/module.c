#include "symbolize/module.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/table.h"
#include "object/demangle.h"
#include "object/image.h"
#include "object/libbfd.h"
#include "object/object.h"
#include "object/symbol_table.h"
#include "object/symbols.h"
#include "resolve/resolver.h"
#include "symbolize/module_internal.h"

#include <demangle.h>
#include <stdlib.h>

struct module {
    struct object *object;
    struct resolver_options options;
    struct resolver *resolver; /* NULL until the first question */

    struct table demangled; /* by the address of the mangled name, which lasts as long as we do */
    struct arena arena;
};

struct demangled_name {
    uint64_t mangled;
    const char *text;
};

struct module *module_open(const char *path, const struct module_options *options,
                           struct error *error)
{
    struct object *object = object_open(path, options->target, &options->log, error);
    if (!object)
        return NULL;
    struct module *module = memory_zeroed(1, sizeof *module);
    module->object = object;
    module->options = (struct resolver_options){
        .search = {options->debug_directories, options->debug_directory_count,
                   options->use_debuginfod, &options->log},
        .always_use_bfd = options->always_use_bfd,
        .demangle_flags =
            DMGL_PARAMS | DMGL_ANSI | (options->lifts_recursion_limit ? DMGL_NO_RECURSE_LIMIT : 0),
    };
    return module;
}

void module_close(struct module *module)
{
    if (!module)
        return;
    table_free(&module->demangled);
    arena_free(&module->arena);
    if (module->resolver)
        resolver_close(module->resolver);
    object_close(module->object);
    free(module);
}

struct resolver *module_resolver(struct module *module)
{
    if (!module->resolver)
        module->resolver = resolver_open(module->object, &module->options);
    return module->resolver;
}

const char *module_path(const struct module *module)
{
    return module->object->path;
}

const struct layout *module_layout(const struct module *module)
{
    return &module->object->layout;
}

const char *module_overwritten_file(const struct module *module)
{
    const struct object *object = module->object;
    if (image_was_overwritten(&object->image, object->path))
        return object->path;
    return module->resolver ? resolver_overwritten_file(module->resolver) : NULL;
}

bool module_find_symbol(struct module *module, const char *name, struct module_symbol *symbol)
{
    const struct symbol *found = symbols_named(resolver_symbols(module_resolver(module)), name);
    if (found)
        *symbol = (struct module_symbol){
            .section = found->section,
            .address = (found->section ? found->section->address : 0) + found->value,
            .is_defined = found->kind != SYMBOL_UNDEFINED,
        };
    return found != NULL;
}

bool module_has_all_symbols(struct module *module)
{
    return symbols_are_complete(resolver_symbols(module_resolver(module)));
}

const char *module_demangle(struct module *module, const char *name)
{
    struct demangled_name *known =
        table_intern(&module->demangled, (uintptr_t)name, &module->arena, sizeof *known);
    if (!known->text) {
        const char *text =
            demangle_name(module->object, name, module->options.demangle_flags, &module->arena);
        known->text = text ? text : name;
    }
    return known->text;
}

struct reason module_visit_rows(struct module *module, place_visitor *visit, void *context)
{
    return resolver_visit_rows(module_resolver(module), visit, context);
}

const char **module_target_names(const struct log_sink *log)
{
    const struct libbfd *libbfd = libbfd_widest(log);
    return libbfd ? libbfd->bfd_target_list() : NULL;
}

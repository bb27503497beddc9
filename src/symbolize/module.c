#include "symbolize/module.h"

#include "base/arena.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/vec.h"
#include "locate/file_search.h"
#include "object/code.h"
#include "object/demangle.h"
#include "object/image.h"
#include "object/libbfd.h"
#include "object/object.h"
#include "object/symbol_sizes.h"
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
    bool code_is_damaged;

    symbol_vec candidates; /* These two serve the latest choice of a symbol. */
    VEC(struct module_symbol) others;

    struct table demangled; /* by the address of the mangled name, which lasts as long as we do */
    struct arena arena;
};

struct demangled_name {
    uint64_t mangled;
    const char *text;
};

struct search_options module_search_options(const struct module_options *options)
{
    return (struct search_options){
        .directories = options->debug_directories,
        .directory_count = options->debug_directory_count,
        .tree = options->search_tree,
        .use_debuginfod = options->use_debuginfod,
        .log = &options->log,
    };
}

struct module *module_adopt(struct object *object, const struct module_options *options)
{
    struct module *module = memory_zeroed(1, sizeof *module);
    module->object = object;
    module->options = (struct resolver_options){
        .search = module_search_options(options),
        .always_use_bfd = options->always_use_bfd,
        .gives_function_details = options->gives_function_details,
        .demangle_flags =
            DMGL_PARAMS | DMGL_ANSI | (options->lifts_recursion_limit ? DMGL_NO_RECURSE_LIMIT : 0),
    };
    return module;
}

struct module *module_open(const char *path, const struct module_options *options,
                           struct error *error)
{
    struct object *object = object_open(path, options->target, &options->log, error);
    return object ? module_adopt(object, options) : NULL;
}

void module_close(struct module *module)
{
    if (!module)
        return;
    VEC_FREE(&module->candidates);
    VEC_FREE(&module->others);
    table_free(&module->demangled);
    arena_free(&module->arena);
    if (module->resolver)
        resolver_close(module->resolver);
    object_close(module->object);
    free(module);
}

struct object *module_object(const struct module *module)
{
    return module->object;
}

struct resolver *module_resolver(struct module *module)
{
    if (!module->resolver)
        module->resolver = resolver_open(module->object, &module->options);
    return module->resolver;
}

uint64_t module_footprint(const struct module *module)
{
    return module->object->image.size +
           (module->resolver ? resolver_dwarf_size(module->resolver) : 0);
}

uint32_t module_instruction_at(struct module *module, struct place place)
{
    return code_instruction_at(module->object, place, &module->code_is_damaged);
}

bool module_is_trampoline(struct module *module, struct place place)
{
    return code_is_trampoline(module->object, resolver_symbols(module_resolver(module)), place,
                              &module->code_is_damaged);
}

bool module_code_is_damaged(const struct module *module)
{
    return module->code_is_damaged;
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

void module_expect(struct module *module, size_t question_count)
{
    enum { MANY = 100 };
    if (question_count >= MANY)
        symbols_stop_scanning(resolver_symbols(module_resolver(module)));
}

static bool can_hold(const struct symbol *symbol, uint64_t offset)
{
    if (symbol->size != 0)
        return offset < symbol->size;
    return symbol->section && symbol->value < symbol->section->size &&
           offset < symbol->section->size - symbol->value;
}

/* Keeps the candidates that can hold the offset, or all if none can. */
static void keep_by_offset(symbol_vec *candidates, uint64_t offset)
{
    size_t kept = 0;
    for (size_t i = 0; i < candidates->count; i++)
        if (can_hold(&candidates->items[i], offset))
            candidates->items[kept++] = candidates->items[i];
    if (kept > 0)
        candidates->count = kept;
}

static struct module_symbol describe_symbol(const struct symbol *symbol)
{
    return (struct module_symbol){
        .section = symbol->section,
        .address = (symbol->section ? symbol->section->address : 0) + symbol->value,
        .size = symbol->size,
        .file = symbol->file && *symbol->file ? symbol->file : NULL,
        .is_defined = symbol->kind != SYMBOL_UNDEFINED,
    };
}

bool module_choose_symbol(struct module *module, const struct symbol_query *query,
                          struct symbol_choice *choice)
{
    struct symbols *symbols = resolver_symbols(module_resolver(module));
    symbol_vec *candidates = &module->candidates;
    symbols_named(symbols, query->name, candidates);
    if (candidates->count == 0)
        return false;

    bool has_size = query->size != 0;
    bool size_is_wrong = has_size && candidates->items[0].section &&
                         symbols_keep_by_size(symbols, candidates, query->size) == SIZE_WRONG;
    if (candidates->count == 0)
        return false;
    bool is_return = query->is_return_address || (has_size && query->offset == query->size);
    keep_by_offset(candidates, is_return && query->offset > 0 ? query->offset - 1 : query->offset);

    module->others.count = 0;
    for (size_t i = 1; i < candidates->count; i++)
        VEC_PUSH(&module->others) = describe_symbol(&candidates->items[i]);
    *choice = (struct symbol_choice){
        .symbol = describe_symbol(&candidates->items[0]),
        .others = module->others.items,
        .other_count = module->others.count,
        .size_is_wrong = size_is_wrong,
        .is_return_address = is_return,
    };
    return true;
}

bool module_find_symbol(struct module *module, const char *name, struct module_symbol *symbol)
{
    struct symbol_choice choice;
    if (!module_choose_symbol(module, &(struct symbol_query){.name = name}, &choice))
        return false;
    *symbol = choice.symbol;
    return true;
}

const char *module_symbol_around(struct module *module, struct place place,
                                 struct module_symbol *symbol)
{
    const struct symbol *found = resolver_symbol_around(module_resolver(module), place);
    if (!found)
        return NULL;
    *symbol = describe_symbol(found);
    return found->name;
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

#include "symbolize/module.h"

#include "base/arena.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/memory.h"
#include "compress/unpack.h"
#include "dwarf/scratch.h"
#include "locate/file_search.h"
#include "object/code.h"
#include "object/libbfd.h"
#include "object/object.h"
#include "object/symbol_table.h"
#include "object/symbols.h"
#include "resolve/resolver.h"
#include "symbolize/cache_entry_internal.h"
#include "symbolize/cache_link_internal.h"
#include "symbolize/symbol_chooser_internal.h"

#include <stdlib.h>

struct module {
    const char *path;
    const struct module_options *given_options;
    struct object *object;    /* the binary, or its entry in the cache */
    struct cache_link *cache; /* NULL if the cache cannot serve the binary */
    struct module *fallback;  /* on the binary itself, once the entry has proved damaged */
    struct resolver_options options;
    struct resolver *resolver; /* NULL until the first question */
    bool code_is_damaged;

    struct symbol_chooser chooser;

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
        .dependencies = options->dependencies,
    };
}

static struct module *create_module(const char *path, const struct module_options *options)
{
    struct module *module = memory_zeroed(1, sizeof *module);
    module->path = arena_copy_string(&module->arena, path);
    module->given_options = options;
    module->options = (struct resolver_options){
        .search = module_search_options(options),
        .always_use_bfd = options->always_use_bfd,
        .gives_function_details = options->gives_function_details,
        .demangler = options->demangler,
    };
    return module;
}

/* Returns true if that gave the module its object. */
static bool try_cache(struct module *module, const struct image *opened)
{
    module->cache = cache_link_open(module->path, module->given_options, &module->arena);
    module->object = module->cache ? cache_link_find(module->cache, opened) : NULL;
    return module->object != NULL;
}

static bool is_from_cache(const struct module *module)
{
    return module->cache && module->cache->is_hit;
}

struct module *module_adopt(struct object *object, const struct module_options *options)
{
    struct module *module = create_module(object->path, options);
    if (!object->index && try_cache(module, &object->image))
        object_close(object);
    else
        module->object = object;
    return module;
}

struct module *module_open(const char *path, const struct module_options *options,
                           struct error *error)
{
    struct module *module = create_module(path, options);
    if (!try_cache(module, NULL))
        module->object = object_open(path, options->target, &options->log, error);
    if (module->object)
        return module;
    module_close(module);
    return NULL;
}

static void free_module(struct module *module)
{
    symbol_chooser_free(&module->chooser);
    table_free(&module->demangled);
    if (module->resolver)
        resolver_close(module->resolver);
    object_close(module->object);
    cache_link_close(module->cache);
    arena_free(&module->arena);
    free(module);
}

void module_close(struct module *module)
{
    if (!module)
        return;
    if (module->fallback)
        free_module(module->fallback);
    free_module(module);
}

struct object *module_object(const struct module *module)
{
    return module->object;
}

struct resolver *module_resolver(struct module *module)
{
    if (module->resolver)
        return module->resolver;
    module->resolver = resolver_open(module->object, &module->options);
    /* The writer starts before the first answer, as a client may tire of waiting and kill us. */
    if (module->cache && !module->object->index)
        cache_link_request(module->cache, resolver_dwarf_size(module->resolver));
    return module->resolver;
}

/* Returns the module to ask instead, if this one's entry in the cache has proved damaged. Any read
 * can show that, so ask afterwards. */
static struct module *fallback_of(struct module *module)
{
    if (!is_from_cache(module) || !module->object->damage.found || module->cache->is_abandoned)
        return module->fallback;
    struct object *binary = cache_link_abandon(module->cache, module->object);
    if (!binary)
        return NULL;
    module->fallback = create_module(module->path, module->given_options);
    module->fallback->object = binary;
    cache_link_request(module->cache, resolver_dwarf_size(module_resolver(module->fallback)));
    return module->fallback;
}

/* A module and its fallback have the same sections, and front ends know only the first's. */
static const struct section *same_section(const struct module *from, const struct section *section,
                                          const struct module *to)
{
    return section ? &to->object->layout.sections[object_section_index(from->object, section)]
                   : NULL;
}

static struct place same_place(const struct module *from, struct place place,
                               const struct module *to)
{
    return (struct place){same_section(from, place.section, to), place.offset};
}

void module_look_ahead(struct module *module, struct place *places, size_t count,
                       struct scratch_pool *scratch)
{
    struct module *fallback = fallback_of(module);
    for (size_t i = 0; fallback && i < count; i++)
        places[i] = same_place(module, places[i], fallback);
    resolver_look_ahead(module_resolver(fallback ? fallback : module), places, count, scratch);
}

void module_find(struct module *module, struct answer *answer, struct scratch_pool *scratch)
{
    resolver_find(module_resolver(module), answer, scratch);
    struct module *fallback = fallback_of(module);
    if (!fallback)
        return;
    struct place place = answer->place;
    answer->place = same_place(module, place, fallback);
    resolver_find(module_resolver(fallback), answer, scratch);
    answer->place = place;
}

uint64_t module_footprint(const struct module *module)
{
    if (module->fallback)
        module = module->fallback;
    return module->object->image.size +
           (module->resolver ? resolver_dwarf_size(module->resolver) : 0);
}

uint32_t module_instruction_at(struct module *module, struct place place)
{
    uint32_t instruction = code_instruction_at(module->object, place, &module->code_is_damaged);
    struct module *fallback = fallback_of(module);
    if (!fallback)
        return instruction;
    return code_instruction_at(fallback->object, same_place(module, place, fallback),
                               &fallback->code_is_damaged);
}

static bool is_trampoline(struct module *module, struct place place)
{
    return code_is_trampoline(module->object, resolver_symbols(module_resolver(module)), place,
                              &module->code_is_damaged);
}

bool module_is_trampoline(struct module *module, struct place place)
{
    bool is_one = is_trampoline(module, place);
    struct module *fallback = fallback_of(module);
    return fallback ? is_trampoline(fallback, same_place(module, place, fallback)) : is_one;
}

bool module_code_is_damaged(const struct module *module)
{
    return (module->fallback ? module->fallback : module)->code_is_damaged;
}

const struct module_options *module_options_of(const struct module *module)
{
    return module->given_options;
}

const struct image *module_image(const struct module *module)
{
    return is_from_cache(module) ? &module->cache->binary : &module->object->image;
}

const char *module_path(const struct module *module)
{
    return module->path;
}

const struct layout *module_layout(const struct module *module)
{
    return &module->object->layout;
}

const char *module_overwritten_file(const struct module *module)
{
    if (module->fallback)
        module = module->fallback;
    /* A compressed file is copied as it is opened, so it may change, with or without the cache. */
    const struct image *image = module_image(module);
    if (image_was_overwritten(image, module->path) && !image_is_packed(image))
        return module->path;
    return module->resolver ? resolver_overwritten_file(module->resolver) : NULL;
}

void module_expect(struct module *module, size_t question_count)
{
    enum { MANY = 100 };
    if (question_count >= MANY)
        symbols_stop_scanning(resolver_symbols(module_resolver(module)));
}

static bool choose_symbol(struct module *module, const struct symbol_query *query,
                          struct symbol_choice *choice)
{
    return symbol_chooser_choose(&module->chooser, resolver_symbols(module_resolver(module)), query,
                                 choice);
}

bool module_choose_symbol(struct module *module, const struct symbol_query *query,
                          struct symbol_choice *choice)
{
    bool is_found = choose_symbol(module, query, choice);
    struct module *fallback = fallback_of(module);
    if (!fallback)
        return is_found;
    if (!choose_symbol(fallback, query, choice))
        return false;
    choice->symbol.section = same_section(fallback, choice->symbol.section, module);
    for (size_t i = 0; i < fallback->chooser.others.count; i++) {
        struct module_symbol *other = &fallback->chooser.others.items[i];
        other->section = same_section(fallback, other->section, module);
    }
    return true;
}

const char *module_symbol_around(struct module *module, struct place place,
                                 struct module_symbol *symbol)
{
    const struct symbol *found = resolver_symbol_around(module_resolver(module), place);
    struct module *fallback = fallback_of(module);
    if (fallback)
        found =
            resolver_symbol_around(module_resolver(fallback), same_place(module, place, fallback));
    if (!found)
        return NULL;
    *symbol = symbol_describe(found);
    if (fallback)
        symbol->section = same_section(fallback, symbol->section, module);
    return found->name;
}

bool module_has_all_symbols(struct module *module)
{
    bool has_all = symbols_are_complete(resolver_symbols(module_resolver(module)));
    struct module *fallback = fallback_of(module);
    return fallback ? symbols_are_complete(resolver_symbols(module_resolver(fallback))) : has_all;
}

const char *module_demangle(struct module *module, const char *name)
{
    if (!demangle_may_change(name, module->object->leading_char, module->options.demangler))
        return name;
    struct demangled_name *known =
        table_intern(&module->demangled, (uintptr_t)name, &module->arena, sizeof *known);
    if (!known->text) {
        const char *text = demangle_name(name, module->object->leading_char,
                                         module->options.demangler, &module->arena);
        known->text = text ? text : name;
    }
    return known->text;
}

struct row_relay {
    const struct module *from, *to;
    place_visitor *visit;
    void *context;
};

static void relay_row(void *context, struct place place)
{
    const struct row_relay *relay = context;
    relay->visit(relay->context, same_place(relay->from, place, relay->to));
}

struct reason module_visit_rows(struct module *module, place_visitor *visit, void *context)
{
    /* A listing cannot start again, so an entry is checked beforehand. */
    struct module *fallback = is_from_cache(module) && !cache_entry_is_intact(module->object)
                                  ? fallback_of(module)
                                  : NULL;
    if (!fallback)
        return resolver_visit_rows(module_resolver(module), visit, context);
    return resolver_visit_rows(module_resolver(fallback), relay_row,
                               &(struct row_relay){fallback, module, visit, context});
}

const char **module_target_names(const struct log_sink *log)
{
    const struct libbfd *libbfd = libbfd_widest(log);
    return libbfd ? libbfd->bfd_target_list() : NULL;
}

#include "resolve/resolver.h"

#include "base/memory.h"
#include "base/vec.h"
#include "dwarf/file.h"
#include "object/data_symbols.h"
#include "resolve/bfd_resolver.h"
#include "resolve/dwarf_source.h"
#include "resolve/index_source.h"
#include "resolve/reasons.h"
#include "resolve/symbol_source.h"
#include "resolve/variable_source.h"

#include <stdlib.h>
#include <unistd.h>

struct resolver {
    struct debug_info info;
    struct symbols *symbols;
    struct data_symbols data_symbols;
    struct source *index;         /* With a saved index, this is the only source. */
    struct source *dwarf;         /* NULL without DWARF; it exists even if it is not in the list */
    VEC(struct source *) sources; /* Owned, except for `dwarf`. */
};

static void list_sources(struct resolver *resolver, const struct resolver_options *options)
{
    const struct debug_info *info = &resolver->info;
    if (info->saved) {
        resolver->index = index_source_open(info->saved->index, &info->object->layout,
                                            options->gives_function_details);
        VEC_PUSH(&resolver->sources) = resolver->index;
        return;
    }
    if (options->always_use_bfd) {
        VEC_PUSH(&resolver->sources) = bfd_resolver_open_for_everything(info, resolver->dwarf);
    } else {
        if (resolver->dwarf) {
            VEC_PUSH(&resolver->sources) = resolver->dwarf;
            VEC_PUSH(&resolver->sources) =
                variable_source_open(dwarf_source_units(resolver->dwarf), &resolver->data_symbols);
        }
        if (info->has_other_format)
            VEC_PUSH(&resolver->sources) = bfd_resolver_open_for_other_formats(info);
    }
    VEC_PUSH(&resolver->sources) = symbol_source_open(resolver->symbols, &resolver->data_symbols);
}

struct resolver *resolver_open(struct object *object, const struct resolver_options *options)
{
    struct resolver *resolver = memory_zeroed(1, sizeof *resolver);
    struct debug_info *info = &resolver->info;
    debug_info_open(info, object, &options->search);
    resolver->symbols = symbols_open(object, info->separate.object, options->demangler);
    data_symbols_init(&resolver->data_symbols, resolver->symbols);
    resolver->dwarf = info->dwarf_object ? dwarf_source_open(info, resolver->symbols) : NULL;
    if (resolver->dwarf)
        dwarf_source_units(resolver->dwarf)->gives_function_details =
            options->gives_function_details;
    list_sources(resolver, options);
    return resolver;
}

void resolver_close(struct resolver *resolver)
{
    for (size_t i = 0; i < resolver->sources.count; i++) {
        struct source *source = resolver->sources.items[i];
        if (source != resolver->dwarf)
            source->methods->close(source);
    }
    VEC_FREE(&resolver->sources);
    if (resolver->dwarf)
        resolver->dwarf->methods->close(resolver->dwarf);
    data_symbols_free(&resolver->data_symbols);
    symbols_close(resolver->symbols);
    debug_info_close(&resolver->info);
    free(resolver);
}

struct symbols *resolver_symbols(const struct resolver *resolver)
{
    return resolver->symbols;
}

const struct symbol *resolver_symbol_around(struct resolver *resolver, struct place place)
{
    const struct symbol *symbol = data_symbols_find(&resolver->data_symbols, place);
    if (symbol)
        return symbol;
    symbol = symbols_find(resolver->symbols, place.section, place.offset);
    return symbol && (symbol->size == 0 || place.offset - symbol->value < symbol->size) ? symbol
                                                                                        : NULL;
}

const char *resolver_overwritten_file(const struct resolver *resolver)
{
    return debug_info_overwritten_file(&resolver->info);
}

uint64_t resolver_dwarf_size(const struct resolver *resolver)
{
    const struct debug_info *info = &resolver->info;
    uint64_t size = info->package ? info->package->image.size : 0;
    for (const struct dwarf_file *file = info->dwarf_object ? &info->dwarf : NULL; file;
         file = file->supplement)
        for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
            size += file->sections[id]->size;
    return size;
}

/* Only the first source is sure to be asked. */
void resolver_look_ahead(struct resolver *resolver, const struct place *places, size_t count,
                         struct scratch_pool *scratch)
{
    struct source *first = resolver->sources.items[0];
    if (first->methods->look_ahead)
        first->methods->look_ahead(first, places, count, scratch);
}

void resolver_find(struct resolver *resolver, struct answer *answer, struct scratch_pool *scratch)
{
    answer->frames.count = 0;
    answer->reason = (struct reason){0};
    answer->variable = (struct variable_extent){0};
    for (size_t i = 0; i < resolver->sources.count; i++) {
        struct source *source = resolver->sources.items[i];
        if (source->methods->find(source, answer, scratch))
            break;
    }
    if (!resolver->index)
        answer->reason = reason_for_answer(&resolver->info, resolver->symbols, answer);
}

struct reason resolver_reason_for_file(const struct resolver *resolver)
{
    return reason_for_file(&resolver->info, resolver->symbols);
}

struct reason resolver_visit_rows(struct resolver *resolver, place_visitor *visit, void *context)
{
    if (resolver->index)
        return index_source_visit_rows(resolver->index, visit, context);
    if (!resolver->dwarf)
        return resolver_reason_for_file(resolver);
    dwarf_source_visit_rows(resolver->dwarf, visit, context);
    return (struct reason){0};
}

struct resolver_parts resolver_parts(const struct resolver *resolver)
{
    return (struct resolver_parts){&resolver->info, resolver->symbols, resolver->dwarf,
                                   resolver->sources.items, resolver->sources.count};
}

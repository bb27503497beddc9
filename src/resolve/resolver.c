#include "resolve/resolver.h"

#include "base/memory.h"
#include "base/vec.h"
#include "resolve/bfd_resolver.h"
#include "resolve/debug_info.h"
#include "resolve/dwarf_source.h"
#include "resolve/reasons.h"
#include "resolve/source.h"
#include "resolve/symbol_source.h"

#include <stdlib.h>

struct resolver {
    struct debug_info info;
    struct symbols *symbols;

    /* Each may be NULL, and each is owned here, whether or not it is in the list. */
    struct source *dwarf, *bfd, *symbol_table;
    VEC(struct source *) sources;
};

/* Under --resolver=bfd, the trie still spares libbfd from reading every unit in vain. */
static bool may_have_debug_info(void *context, struct place place, struct scratch_pool *scratch)
{
    const struct resolver *resolver = context;
    return !resolver->dwarf || !place.section->is_code || resolver->info.has_other_format ||
           dwarf_source_claims(resolver->dwarf, place, scratch);
}

/* libbfd bounds its work less strictly than we do, so it gets no file that is known to be damaged.
 */
static bool is_intact(void *context, struct place place, struct scratch_pool *scratch)
{
    (void)place;
    (void)scratch;
    const struct resolver *resolver = context;
    return !debug_info_is_damaged(&resolver->info);
}

/* GNU gives a variable's declaration only for the first byte of a symbol in the file itself. */
static bool starts_variable(void *context, struct place place, struct scratch_pool *scratch)
{
    const struct resolver *resolver = context;
    if (place.section->is_code || !is_intact(context, place, scratch))
        return false;
    struct symbol_group here = symbols_starting_at(resolver->symbols, place.section, place.offset);
    return here.count > 0 && symbols_in_main_file(resolver->symbols, symbol_group_member(here, 0));
}

static struct source *open_bfd_source(struct resolver *resolver, bool always_use_bfd)
{
    const struct debug_info *info = &resolver->info;
    if (always_use_bfd)
        return bfd_resolver_open(info, may_have_debug_info, resolver, false);
    if (info->has_other_format)
        return bfd_resolver_open(info, is_intact, resolver, false);
    return info->dwarf_object ? bfd_resolver_open(info, starts_variable, resolver, true) : NULL;
}

struct resolver *resolver_open(struct object *object, const struct resolver_options *options)
{
    struct resolver *resolver = memory_zeroed(1, sizeof *resolver);
    struct debug_info *info = &resolver->info;
    debug_info_open(info, object, &options->search);
    resolver->symbols = symbols_open(object, info->separate.object, options->demangle_flags);

    resolver->dwarf = info->dwarf_object ? dwarf_source_open(info, resolver->symbols) : NULL;
    resolver->bfd = open_bfd_source(resolver, options->always_use_bfd);
    resolver->symbol_table = symbol_source_open(resolver->symbols);

    if (resolver->dwarf && !options->always_use_bfd)
        VEC_PUSH(&resolver->sources) = resolver->dwarf;
    if (resolver->bfd)
        VEC_PUSH(&resolver->sources) = resolver->bfd;
    VEC_PUSH(&resolver->sources) = resolver->symbol_table;
    return resolver;
}

static void close_source(struct source *source)
{
    if (source)
        source->methods->close(source);
}

void resolver_close(struct resolver *resolver)
{
    VEC_FREE(&resolver->sources);
    close_source(resolver->symbol_table);
    close_source(resolver->bfd);
    close_source(resolver->dwarf);
    symbols_close(resolver->symbols);
    debug_info_close(&resolver->info);
    free(resolver);
}

struct symbols *resolver_symbols(const struct resolver *resolver)
{
    return resolver->symbols;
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
    for (size_t i = 0; i < resolver->sources.count; i++) {
        struct source *source = resolver->sources.items[i];
        if (source->methods->find(source, answer, scratch))
            break;
    }
    answer->reason = reason_for_answer(&resolver->info, resolver->symbols, answer);
}

struct reason resolver_visit_rows(struct resolver *resolver, place_visitor *visit, void *context)
{
    if (!resolver->dwarf)
        return reason_for_file(&resolver->info, resolver->symbols);
    dwarf_source_visit_rows(resolver->dwarf, visit, context);
    return (struct reason){0};
}

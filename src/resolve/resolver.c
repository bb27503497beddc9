#include "resolve/resolver.h"

#include "object/contents.h"

/* Stabs, DWARF 1 and ECOFF tables inside ELF. */
static bool has_older_debug_format(const struct object *object)
{
    return contents_exist(object, ".stab") || contents_exist(object, ".debug") ||
           contents_exist(object, ".mdebug");
}

struct resolver *resolver_open(struct object *object, const struct resolver_options *options)
{
    struct resolver *resolver = pages_reserve(sizeof *resolver);
    struct debug_info *info = &resolver->info;
    debug_info_open(info, object, &options->search);

    resolver->object = object;
    resolver->symbols = symbols_open(object, info->separate.object, options->demangle_flags);
    if (info->holder)
        resolver->units = unit_index_open(info, resolver->symbols);
    resolver->bfd.object = info->holder ? info->holder : object;
    resolver->bfd.supplement = info->supplement.object;
    resolver->always_use_bfd = options->always_use_bfd;
    resolver->has_other_debug_format =
        !object->is_elf || (!info->holder && has_older_debug_format(object));
    resolver->answer.frames.selection = options->selection;
    return resolver;
}

void resolver_close(struct resolver *resolver)
{
    bfd_resolver_close(&resolver->bfd);
    symbols_close(resolver->symbols);
    debug_info_close(&resolver->info);
    if (resolver->units)
        unit_index_close(resolver->units);
    VEC_FREE(&resolver->probes);
    pages_release(resolver, sizeof *resolver);
}

/* Returns the first place that the target can mean in a section after `previous`, which may be
 * NULL. Sections overlap in relocatable files and overlays. */
static struct place next_place(const struct object *object, const struct target *target,
                               const struct section *previous)
{
    if (target->kind == TARGET_OFFSET && !previous && target->section->is_allocated &&
        target->value < target->section->size)
        return (struct place){target->section, target->value};
    if (target->kind == TARGET_ADDRESS) {
        size_t first = previous ? (size_t)(previous - object->sections) + 1 : 0;
        for (size_t i = first; i < object->section_count; i++) {
            const struct section *section = &object->sections[i];
            if (target->value - section->address < section->size &&
                target->value >= section->address && section->is_allocated)
                return (struct place){section, target->value - section->address};
        }
    }
    return (struct place){0};
}

static struct probe make_probe(const struct resolver *resolver, struct place place)
{
    const struct section *section = place.section;
    if (!section)
        return (struct probe){0};
    struct probe probe = {.address =
                              object_dwarf_address(resolver->object, section) + place.offset};
    /* Only code is worth reading every line table for. */
    if (section->is_code)
        probe.tier_count = TIER_COUNT;
    else if (section->is_writable)
        probe.tier_count = TIER_LINES;
    return probe;
}

static bool reads_units(const struct resolver *resolver)
{
    return resolver->units && !resolver->always_use_bfd;
}

static void ask_bfd(struct resolver *resolver, struct place place)
{
    struct frames *frames = &resolver->answer.frames;
    const struct section *section = resolver->bfd.object == resolver->object
                                        ? place.section
                                        : object_match_section(resolver->bfd.object, place.section);
    if (section && (resolver->always_use_bfd || !debug_info_is_damaged(&resolver->info)))
        bfd_resolver_find(&resolver->bfd, section, place.offset, frames);
}

/* GNU gives a variable's declaration only for the first byte of a symbol in the file itself. */
static bool starts_variable(struct resolver *resolver, struct place place)
{
    if (place.section->is_code)
        return false;
    struct symbol_group here = symbols_starting_at(resolver->symbols, place.section, place.offset);
    return here.count > 0 && symbols_in_main_file(resolver->symbols, symbol_group_member(here, 0));
}

static void answer_by_bfd_alone(struct resolver *resolver, struct place place)
{
    bool is_turned_away = resolver->units && place.section->is_code &&
                          !resolver->has_other_debug_format &&
                          !unit_index_covers(resolver->units, make_probe(resolver, place).address);
    if (is_turned_away)
        naming_from_symbols(resolver->symbols, place, &resolver->answer.frames);
    else
        ask_bfd(resolver, place);
}

static void answer_at(struct resolver *resolver, struct place place, const struct probe *probe)
{
    struct answer *answer = &resolver->answer;
    struct frames *frames = &answer->frames;
    answer->place = place;
    if (resolver->always_use_bfd) {
        answer_by_bfd_alone(resolver, place);
    } else if (probe->answer.tables) {
        naming_from_unit(resolver->units, &probe->answer, resolver->symbols, place, frames);
        answer->unit = probe->answer;
    } else {
        if (resolver->has_other_debug_format ||
            (resolver->units && starts_variable(resolver, place)))
            ask_bfd(resolver, place);
        /* Without a line, BFD offers only a symbol, and the index knows ELF symbols better. */
        if (frames->count == 0 ||
            (resolver->units && resolver->object->is_elf && !frames->items[0].line))
            naming_from_symbols(resolver->symbols, place, frames);
    }
}

/* `probe` is resolved already, for the target's first place. */
static void answer_target(struct resolver *resolver, const struct target *target,
                          struct probe probe)
{
    struct answer *answer = &resolver->answer;
    answer->place = (struct place){0};
    answer->unit = (struct unit_answer){0};
    answer->frames.count = 0;

    for (struct place place = next_place(resolver->object, target, NULL); place.section;) {
        answer_at(resolver, place, &probe);
        if (answer->frames.count > 0)
            return;
        place = next_place(resolver->object, target, place.section);
        probe = make_probe(resolver, place);
        if (reads_units(resolver))
            unit_index_resolve(resolver->units, &probe, 1);
    }
}

/* Answers in input order lie all over the tables. Each stage fetches what the next one reads. */
ALWAYS_INLINE void prefetch_answers(const struct probe *next, size_t count)
{
    enum { STAGE = 4 };
    if (count <= 2 * (size_t)STAGE)
        return;
    const struct unit_answer *far = &next[2 * (size_t)STAGE].answer;
    __builtin_prefetch(far->scope);
    __builtin_prefetch(far->file);
    const struct scope *near = next[STAGE].answer.scope;
    if (near) {
        __builtin_prefetch(near->name);
        __builtin_prefetch(scope_caller(near));
        __builtin_prefetch(&next[STAGE].answer.tables->lines);
    }
}

void resolver_run(struct resolver *resolver, const struct target *targets, size_t count,
                  answer_receiver *receive, void *context)
{
    VEC_RESERVE(&resolver->probes, count);
    struct probe *probes = resolver->probes.items;
    for (size_t i = 0; i < count; i++)
        probes[i] = make_probe(resolver, next_place(resolver->object, &targets[i], NULL));
    if (reads_units(resolver))
        unit_index_resolve(resolver->units, probes, count);

    for (size_t i = 0; i < count; i++) {
        prefetch_answers(probes + i, count - i);
        answer_target(resolver, &targets[i], probes[i]);
        receive(context, i, &resolver->answer);
    }
}

keyed_vec resolver_list_rows(struct resolver *resolver)
{
    keyed_vec addresses = {0};
    if (resolver->units)
        unit_index_list_rows(resolver->units, &addresses);
    addresses.count = sort_keyed_unique(addresses.items, addresses.count);
    return addresses;
}

#include "object/symbol_names.h"

#include "base/damage.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "object/demangle.h"

#include <hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Only symbols of the best rank are kept, but the first two ranks count as one for that. */
enum rank { RANK_DEFAULT_VERSION, RANK_DEFINED, RANK_HIDDEN_VERSION, RANK_MARKER, RANK_UNDEFINED };

/* The symbols of one name form a ring in the tables' order. The hash table points to the last. */
struct entry {
    const char *name;
    hashval_t hash;
    uint32_t length; /* without the version */
    const struct symbol *symbol;
    struct entry *next;
};

static size_t unversioned_length(const char *name, bool has_versions)
{
    return (size_t)(strchrnul(name, has_versions ? '@' : '\0') - name);
}

/* `suffix` is what follows the unversioned name: nothing, @VERSION or @@VERSION. */
static const char *version_in(const char *suffix)
{
    return *suffix ? suffix + 1 + (suffix[1] == '@') : NULL;
}

void name_search_start(struct name_search *search, const struct layout *layout, const char *name,
                       symbol_vec *found)
{
    size_t length = unversioned_length(name, layout->is_elf);
    *search = (struct name_search){
        .name = name,
        .length = length,
        .version = version_in(name + length),
        .has_versions = layout->is_elf,
        .found = found,
        .filter = {.initial = name[0], .high = UINT64_MAX},
    };
    found->count = 0;
}

/* Takes a symbol whose unversioned name is the one sought, if the version suits too. */
static void offer_namesake(struct name_search *search, struct symbol symbol, const char *suffix)
{
    search->offer_count++;
    if (*suffix) {
        symbol.version = version_in(suffix);
        symbol.is_hidden_version = suffix[1] != '@';
    }
    if (search->version && (!symbol.version || strcmp(symbol.version, search->version) != 0))
        return;
    VEC_PUSH(search->found) = symbol;
}

static void offer_symbol(void *context, const struct symbol *symbol)
{
    struct name_search *search = context;
    if (search->offer_count == NAMESAKE_LIMIT ||
        strncmp(symbol->name, search->name, search->length) != 0)
        return;
    const char *suffix = symbol->name + search->length;
    if (!*suffix || (*suffix == '@' && search->has_versions))
        offer_namesake(search, *symbol, suffix);
}

struct symbol_scan name_search_scan(struct name_search *search)
{
    return (struct symbol_scan){offer_symbol, search, &search->filter};
}

static enum rank rank_of(const struct symbol *symbol)
{
    if (symbol->kind >= SYMBOL_MARKER)
        return symbol->kind == SYMBOL_MARKER ? RANK_MARKER : RANK_UNDEFINED;
    if (!symbol->version)
        return RANK_DEFINED;
    return symbol->is_hidden_version ? RANK_HIDDEN_VERSION : RANK_DEFAULT_VERSION;
}

/* Lists the first symbol at each place, by index, keyed by rank and then by order. Tables repeat
 * each other, and the one that knows the versions is offered first. */
static void list_distinct(const symbol_vec *found, keyed_vec *list)
{
    for (size_t i = 0; i < found->count; i++) {
        const struct symbol *symbol = &found->items[i];
        uint64_t place = symbol->section ? symbol->section->linear + symbol->value : ~symbol->value;
        VEC_PUSH(list) = (struct keyed){place, i};
    }
    list->count = sort_keyed_unique(list->items, list->count);
    for (struct keyed *item = list->items; item < list->items + list->count; item++)
        item->key = (uint64_t)rank_of(&found->items[item->value]) * NAMESAKE_LIMIT + item->value;
    sort_keyed(list->items, list->count);
}

/* Drops the symbols whose rank is worse than `worst`. */
static void keep_ranks(symbol_vec *found, enum rank worst)
{
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++)
        if (rank_of(&found->items[i]) <= worst)
            found->items[kept++] = found->items[i];
    found->count = kept;
}

static enum rank best_rank(const symbol_vec *found)
{
    enum rank best = RANK_UNDEFINED;
    for (size_t i = 0; i < found->count; i++)
        best = MIN(best, rank_of(&found->items[i]));
    return best;
}

void name_search_finish(struct name_search *search)
{
    symbol_vec *found = search->found;
    if (found->count < 2)
        return;
    /* A marker or a reference must not hide a definition at the same place. */
    enum rank best = best_rank(found);
    keep_ranks(found, MAX(best, RANK_HIDDEN_VERSION));

    keyed_vec order = {0};
    list_distinct(found, &order);
    symbol_vec distinct = {0};
    for (size_t i = 0; i < order.count; i++)
        VEC_PUSH(&distinct) = found->items[order.items[i].value];
    VEC_FREE(&order);
    VEC_FREE(found);
    *found = distinct;

    best = best_rank(found);
    keep_ranks(found, MAX(best, RANK_DEFINED));
}

static struct entry make_entry(const char *name, size_t length, const struct symbol *symbol)
{
    return (struct entry){name, iterative_hash(name, length, 0), (uint32_t)length, symbol, NULL};
}

static hashval_t hash_entry(const void *entry)
{
    return ((const struct entry *)entry)->hash;
}

static int same_name(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    return a->hash == b->hash && a->length == b->length && memcmp(a->name, b->name, a->length) == 0;
}

static void add_name(struct symbol_names *names, htab_t index, const char *name,
                     const struct symbol *symbol)
{
    struct entry *entry = ARENA_NEW(&names->arena, struct entry);
    *entry = make_entry(name, unversioned_length(name, names->object->layout.is_elf), symbol);
    struct entry **last = (struct entry **)htab_find_slot(index, entry, INSERT);
    entry->next = *last ? (*last)->next : entry;
    if (*last)
        (*last)->next = entry;
    *last = entry;
}

static void add_table(struct symbol_names *names, htab_t index, const symbol_vec *table,
                      bool demangled)
{
    uint64_t name_bytes = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct symbol *symbol = &table->items[i];
        name_bytes += strlen(symbol->name);
        if (name_bytes > reread_limit(names->source_size)) {
            damage_report(&names->object->damage, ".strtab", 0, REREAD_PROBLEM);
            break;
        }
        const char *name = demangled ? demangle_name(names->object, symbol->name,
                                                     names->demangle_flags, &names->arena)
                                     : symbol->name;
        if (name)
            add_name(names, index, name, symbol);
    }
}

static htab_t build_index(struct symbol_names *names, bool demangled)
{
    size_t count = 0;
    for (size_t i = 0; i < NAME_TABLE_COUNT; i++)
        count += names->tables[i]->count;
    htab_t index = htab_create_alloc(2 * count, hash_entry, same_name, NULL, memory_zeroed, free);
    for (size_t i = 0; i < NAME_TABLE_COUNT; i++)
        add_table(names, index, names->tables[i], demangled);
    return index;
}

static void search_index(htab_t index, struct name_search *search)
{
    struct entry key = make_entry(search->name, search->length, NULL);
    const struct entry *last = htab_find(index, &key);
    if (!last)
        return;
    search->offer_count = 0;
    const struct entry *entry = last;
    do {
        entry = entry->next;
        offer_namesake(search, *entry->symbol, entry->name + entry->length);
    } while (entry != last && search->offer_count < NAMESAKE_LIMIT);
}

void symbol_names_search_stored(struct symbol_names *names, struct name_search *search)
{
    if (!names->stored)
        names->stored = build_index(names, false);
    search_index(names->stored, search);
}

void symbol_names_search_demangled(struct symbol_names *names, struct name_search *search)
{
    if (!names->demangled)
        names->demangled = build_index(names, true);
    search_index(names->demangled, search);
}

void symbol_names_init(struct symbol_names *names, struct object *object, const symbol_vec *first,
                       const symbol_vec *second, uint64_t source_size, int demangle_flags)
{
    *names = (struct symbol_names){.object = object,
                                   .tables = {first, second},
                                   .source_size = source_size,
                                   .demangle_flags = demangle_flags};
}

void symbol_names_free(struct symbol_names *names)
{
    if (names->stored)
        htab_delete(names->stored);
    if (names->demangled)
        htab_delete(names->demangled);
    arena_free(&names->arena);
}

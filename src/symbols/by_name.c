#include "symbols/by_name.h"

#include "base/c_string.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "demangle/demangle.h"

#include <hashtab.h>
#include <safe-ctype.h>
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

/* `suffix` is what follows the unversioned name: nothing, @VERSION or @@VERSION. */
static const char *version_in(const char *suffix)
{
    return *suffix ? suffix + 1 + (suffix[1] == '@') : NULL;
}

void name_search_start(struct name_search *search, const struct layout *layout, const char *name,
                       symbol_vec *found)
{
    size_t length = symbol_name_length(layout, name);
    *search = (struct name_search){
        .name = name,
        .length = length,
        .version = version_in(name + length),
        .has_versions = layout->conventions.has_symbol_versions,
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

void name_search_offer(struct name_search *search, const struct symbol *symbol, const char *name)
{
    if (search->offer_count == NAMESAKE_LIMIT || strncmp(name, search->name, search->length) != 0)
        return;
    const char *suffix = name + search->length;
    if (!*suffix || (*suffix == '@' && search->has_versions))
        offer_namesake(search, *symbol, suffix);
}

static void offer_symbol(void *search, const struct symbol *symbol)
{
    name_search_offer(search, symbol, symbol->name);
}

struct symbol_scan name_search_scan(struct name_search *search)
{
    return (struct symbol_scan){offer_symbol, search, &search->filter};
}

static enum rank rank_of(const struct symbol *symbol)
{
    if (symbol->kind >= SYMBOL_MARKER)
        return symbol->kind == SYMBOL_MARKER ? RANK_MARKER : RANK_UNDEFINED;
    if (!symbol->version && !symbol->is_hidden_version)
        return RANK_DEFINED;
    return symbol->is_hidden_version ? RANK_HIDDEN_VERSION : RANK_DEFAULT_VERSION;
}

/* Lists the index of the first symbol at each position, sorted by rank and then by order. Tables
 * repeat each other's symbols, and the first is best, as the table with versions is offered
 * first. */
static void list_distinct(const symbol_vec *found, keyed_vec *list)
{
    for (size_t i = 0; i < found->count; i++) {
        const struct symbol *symbol = &found->items[i];
        uint64_t position = symbol->section ? symbol_flat_address(symbol) : ~symbol->value;
        VEC_PUSH(list) = (struct keyed){position, i};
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
    /* A marker or a reference must not hide a definition at the same position. */
    enum rank best = best_rank(found);
    keep_ranks(found, MAX(best, RANK_HIDDEN_VERSION));
    if (found->count < 2)
        return;

    keyed_vec order = {0};
    list_distinct(found, &order);
    symbol_vec distinct = {0};
    for (size_t i = 0; i < order.count; i++)
        VEC_PUSH(&distinct) = found->items[order.items[i].value];
    VEC_FREE(&order);
    VEC_FREE(found);
    *found = distinct;

    best = best_rank(found);
    keep_ranks(found, MAX(best, search->takes_any_version ? RANK_HIDDEN_VERSION : RANK_DEFINED));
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

static void add_name(struct symbol_names *names, htab_t index, const char *name, size_t length,
                     const struct symbol *symbol)
{
    struct entry *entry = ARENA_NEW(&names->arena, struct entry);
    *entry = make_entry(name, length, symbol);
    struct entry **last = (struct entry **)htab_find_slot(index, entry, INSERT);
    entry->next = *last ? (*last)->next : entry;
    if (*last)
        (*last)->next = entry;
    *last = entry;
}

void symbol_names_visit(const struct symbol_names *names, symbol_visitor *visit, void *context)
{
    for (size_t t = 0; t < NAME_TABLE_COUNT; t++) {
        const symbol_vec *table = names->tables[t];
        uint64_t name_bytes = 0;
        for (size_t i = 0; i < table->count; i++) {
            name_bytes += strlen(table->items[i].name);
            if (name_bytes > reread_limit(names->source_size)) {
                damage_report(&names->object->damage, ".strtab", 0, REREAD_PROBLEM);
                break;
            }
            visit(context, &table->items[i]);
        }
    }
}

static void add_stored(void *context, const struct symbol *symbol)
{
    struct symbol_names *names = context;
    add_name(names, names->stored, symbol->name,
             symbol_name_length(&names->object->layout, symbol->name), symbol);
}

static void add_demangled(void *context, const struct symbol *symbol)
{
    struct symbol_names *names = context;
    const char *name =
        demangle_name(symbol->name, names->object->leading_char, names->demangler, &names->arena);
    if (name)
        add_name(names, names->demangled, name, symbol_name_length(&names->object->layout, name),
                 symbol);
}

static htab_t create_index(const struct symbol_names *names)
{
    size_t count = 0;
    for (size_t i = 0; i < NAME_TABLE_COUNT; i++)
        count += names->tables[i]->count;
    return htab_create_alloc(2 * count, hash_entry, same_name, NULL, memory_zeroed, free);
}

static void search_index(htab_t index, struct name_search *search)
{
    struct entry key = make_entry(search->name, search->length, NULL);
    const struct entry *last = htab_find(index, &key);
    if (!last)
        return;

    const struct entry *entry = last;
    do {
        entry = entry->next;
        offer_namesake(search, *entry->symbol, entry->name + entry->length);
    } while (entry != last && search->offer_count < NAMESAKE_LIMIT);
}

void symbol_names_search(struct symbol_names *names, struct name_search *search, bool is_demangled)
{
    htab_t *index = is_demangled ? &names->demangled : &names->stored;
    if (!*index) {
        *index = create_index(names);
        symbol_names_visit(names, is_demangled ? add_demangled : add_stored, names);
    }
    search_index(*index, search);
}

static void add_suffixed(void *context, const struct symbol *symbol)
{
    struct symbol_names *names = context;
    size_t length = strcspn(symbol->name, ".");
    if (length > 0 && symbol->name[length])
        add_name(names, names->suffixed, symbol->name, length, symbol);
}

void symbol_names_search_suffixed(struct symbol_names *names, struct name_search *search,
                                  bool only_from_lto)
{
    if (!names->suffixed) {
        names->suffixed = create_index(names);
        symbol_names_visit(names, add_suffixed, names);
    }
    struct entry key = make_entry(search->name, strcspn(search->name, "."), NULL);
    const struct entry *last = htab_find(names->suffixed, &key), *entry = last;
    for (size_t i = 0; last && i < NAMESAKE_LIMIT && (i == 0 || entry != last); i++) {
        entry = entry->next;
        const char *suffix = entry->name;
        if (take_prefix(&suffix, search->name) && take_prefix(&suffix, ".") &&
            (!only_from_lto || starts_with(suffix, "llvm.") || ISDIGIT(*suffix)))
            offer_namesake(search, *entry->symbol, "");
    }
}

void symbol_names_init(struct symbol_names *names, struct object *object, const symbol_vec *first,
                       const symbol_vec *second, uint64_t source_size, struct demangler demangler)
{
    *names = (struct symbol_names){.object = object,
                                   .tables = {first, second},
                                   .source_size = source_size,
                                   .demangler = demangler};
}

void symbol_names_free(struct symbol_names *names)
{
    if (names->stored)
        htab_delete(names->stored);
    if (names->demangled)
        htab_delete(names->demangled);
    if (names->suffixed)
        htab_delete(names->suffixed);
    arena_free(&names->arena);
}

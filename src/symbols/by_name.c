#include "symbols/by_name.h"

#include "base/c_string.h"
#include "base/checksum.h"
#include "base/compiler.h"
#include "base/function_names.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "demangle/demangle.h"

#include <safe-ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Only symbols of the best rank are kept, but RANK_DEFAULT_VERSION and RANK_DEFINED tie. */
enum rank { RANK_DEFAULT_VERSION, RANK_DEFINED, RANK_HIDDEN_VERSION, RANK_MARKER, RANK_UNDEFINED };

struct name_entry {
    const char *name;
    const struct symbol *symbol;
    uint32_t hash;
    uint32_t next; /* 1-based index of the bucket's next entry in table order, or 0 */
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
        .filter = {name, length, .high = UINT64_MAX},
    };
    found->count = 0;
}

/* Adds a symbol whose unversioned name matches, if its version matches too. */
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

static uint32_t hash_name(const char *name, size_t length)
{
    return (uint32_t)checksum_crc64(name, length);
}

static void add_name(struct name_index *index, const char *name, size_t length,
                     const struct symbol *symbol)
{
    if (index->entries.count < UINT32_MAX)
        VEC_PUSH(&index->entries) =
            (struct name_entry){name, symbol, .hash = hash_name(name, length)};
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
    add_name(&names->stored, symbol->name, symbol_name_length(&names->object->layout, symbol->name),
             symbol);
}

static void demangle_into(struct symbol_names *names, struct name_index *index,
                          const struct symbol *symbol)
{
    const char *name =
        demangle_name(symbol->name, names->object->leading_char, names->demangler, &names->arena);
    if (name)
        add_name(index, name, symbol_name_length(&names->object->layout, name), symbol);
}

static void add_demangled(void *context, const struct symbol *symbol)
{
    struct symbol_names *names = context;
    demangle_into(names, &names->demangled, symbol);
}

/* Most C++ symbols are functions in a class or a namespace, and their names demangle with
 * parameters. perf prints those only for thunks, so its names can do without the full index. */
static bool may_be_member_function(const struct name_search *search)
{
    return name_length_without_parameters(search->name, search->length) < search->length &&
           !strstr(search->name, " thunk to ");
}

/* A nested name ends at its E, so whatever follows is a suffix or the parameters. */
static void add_non_member(void *context, const struct symbol *symbol)
{
    struct symbol_names *names = context;
    const char *name = symbol->name;
    if (!starts_with(name, "_ZN") || ends_with(name, "E") || strpbrk(name, ".@"))
        demangle_into(names, &names->non_members, symbol);
}

/* Chaining the entries afterwards compares no names, and so is several times as fast as htab. */
static void build_index(struct symbol_names *names, struct name_index *index, symbol_visitor *add)
{
    if (add == add_stored)
        VEC_RESERVE(&index->entries, names->tables[0]->count + names->tables[1]->count);
    symbol_names_visit(names, add, names);
    while (index->mask < index->entries.count / 2)
        index->mask = 2 * index->mask + 1;
    index->buckets = memory_zeroed(index->mask + 1, sizeof *index->buckets);
    for (size_t number = index->entries.count; number > 0; number--) {
        struct name_entry *entry = &index->entries.items[number - 1];
        entry->next = index->buckets[entry->hash & index->mask];
        index->buckets[entry->hash & index->mask] = (uint32_t)number;
    }
}

/* Returns the next entry with this hash, or NULL. Start with NULL. */
static const struct name_entry *next_entry(const struct name_index *index, uint32_t hash,
                                           const struct name_entry *entry)
{
    for (uint32_t number = entry ? entry->next : index->buckets[hash & index->mask]; number != 0;
         number = entry->next)
        if ((entry = &index->entries.items[number - 1])->hash == hash)
            return entry;
    return NULL;
}

void symbol_names_index(struct symbol_names *names)
{
    if (!names->stored.buckets)
        build_index(names, &names->stored, add_stored);
}

void symbol_names_search(struct symbol_names *names, struct name_search *search, bool is_demangled)
{
    struct name_index *index = is_demangled ? &names->demangled : &names->stored;
    symbol_visitor *add = is_demangled ? add_demangled : add_stored;
    if (is_demangled && !index->buckets && !may_be_member_function(search)) {
        index = &names->non_members;
        add = add_non_member;
    }
    if (!index->buckets)
        build_index(names, index, add);
    uint32_t hash = hash_name(search->name, search->length);
    for (const struct name_entry *entry = NULL;
         search->offer_count < NAMESAKE_LIMIT && (entry = next_entry(index, hash, entry));)
        name_search_offer(search, entry->symbol, entry->name);
}

static void add_suffixed(void *context, const struct symbol *symbol)
{
    struct symbol_names *names = context;
    size_t length = strcspn(symbol->name, ".");
    if (length > 0 && symbol->name[length])
        add_name(&names->suffixed, symbol->name, length, symbol);
}

void symbol_names_search_suffixed(struct symbol_names *names, struct name_search *search,
                                  bool only_from_lto)
{
    if (!names->suffixed.buckets)
        build_index(names, &names->suffixed, add_suffixed);
    uint32_t hash = hash_name(search->name, strcspn(search->name, "."));
    const struct name_entry *entry = NULL;
    for (size_t i = 0; i < NAMESAKE_LIMIT && (entry = next_entry(&names->suffixed, hash, entry));
         i++) {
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
    struct name_index *indexes[] = {&names->stored, &names->demangled, &names->non_members,
                                    &names->suffixed};
    for (size_t i = 0; i < COUNT_OF(indexes); i++) {
        VEC_FREE(&indexes[i]->entries);
        free(indexes[i]->buckets);
    }
    arena_free(&names->arena);
}

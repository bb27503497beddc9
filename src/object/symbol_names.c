#include "object/symbol_names.h"

#include "base/damage.h"
#include "base/memory.h"
#include "object/demangle.h"

#include <hashtab.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    const char *name;
    const struct symbol *symbol;
    hashval_t hash;
};

static hashval_t hash_entry(const void *entry)
{
    return ((const struct entry *)entry)->hash;
}

static int same_name(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    return a->hash == b->hash && strcmp(a->name, b->name) == 0;
}

/* The first symbol of a name wins, but a definition wins over a reference. */
static void add_name(htab_t index, struct arena *arena, const char *name,
                     const struct symbol *symbol)
{
    struct entry entry = {name, symbol, htab_hash_string(name)};
    struct entry **slot = (struct entry **)htab_find_slot(index, &entry, INSERT);
    if (!*slot)
        *slot = arena_copy(arena, &entry, 1, sizeof entry);
    else if ((*slot)->symbol->kind == SYMBOL_UNDEFINED)
        (*slot)->symbol = symbol;
}

static htab_t build_index(struct symbol_names *names, const symbol_vec *table, bool demangled)
{
    htab_t index =
        htab_create_alloc(2 * table->count, hash_entry, same_name, NULL, memory_zeroed, free);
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
            add_name(index, &names->arena, name, symbol);
    }
    return index;
}

void symbol_names_init(struct symbol_names *names, struct object *object, uint64_t source_size,
                       int demangle_flags)
{
    *names = (struct symbol_names){
        .object = object, .source_size = source_size, .demangle_flags = demangle_flags};
}

const struct symbol *symbol_names_find(struct symbol_names *names, const symbol_vec *table,
                                       const char *name)
{
    struct entry key = {.name = name, .hash = htab_hash_string(name)};
    if (!names->stored)
        names->stored = build_index(names, table, false);
    const struct entry *entry = htab_find(names->stored, &key);
    if (!entry) {
        if (!names->demangled)
            names->demangled = build_index(names, table, true);
        entry = htab_find(names->demangled, &key);
    }
    return entry ? entry->symbol : NULL;
}

void symbol_names_free(struct symbol_names *names)
{
    if (names->stored)
        htab_delete(names->stored);
    if (names->demangled)
        htab_delete(names->demangled);
    arena_free(&names->arena);
}

#include "object/symbols.h"

#include "base/arena.h"
#include "base/cursor.h"
#include "base/damage.h"
#include "base/memory.h"
#include "base/once.h"
#include "base/span_map.h"
#include "base/trie.h"
#include "base/vec.h"
#include "object/contents.h"
#include "object/libbfd.h"
#include "object/symbol_names.h"

#include <stdlib.h>
#include <sys/param.h>

/* Several symbols can claim an address. Those that cover it rank first, by their symbol_kind, and
 * these weaker claims follow. Within a kind of claim, the size decides. */
enum { CLAIM_NEAREST = SYMBOL_LABEL + 1, CLAIM_ENCLOSING, CLAIM_SHIFT = 60 };
#define SIZE_MASK ((UINT64_C(1) << CLAIM_SHIFT) - 1)

enum { PREFETCH_DISTANCE = 16 };

struct symbols {
    struct object *object, *debug_file, *mini_debug_file;
    struct arena arena;

    struct once loaded;
    symbol_vec table; /* the file's own, then those of its debug file */
    size_t own_count;
    size_t first_indexed; /* A debug file's table replaces the file's own for naming code. */
    bool complete;

    struct once indexed;
    keyed_vec by_start;
    struct trie by_address;

    struct symbol_names names;
};

struct symbols *symbols_open(struct object *object, struct object *debug_file, int demangle_flags)
{
    struct symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->object = object;
    symbols->debug_file = debug_file;
    uint64_t source_size = object->image.size + (debug_file ? debug_file->image.size : 0);
    symbol_names_init(&symbols->names, object, source_size, demangle_flags);
    return symbols;
}

void symbols_close(struct symbols *symbols)
{
    symbol_names_free(&symbols->names);
    VEC_FREE(&symbols->table);
    VEC_FREE(&symbols->by_start);
    object_close(symbols->mini_debug_file);
    arena_free(&symbols->arena);
    free(symbols);
}

/* MiniDebugInfo holds the functions that .dynsym lacks, so the two are used together. */
static void read_mini_debug_info(struct symbols *symbols)
{
    static const char section[] = ".gnu_debugdata";
    struct object *object = symbols->object;
    struct cursor packed = contents_cursor(object, section);
    if (cursor_left(&packed) == 0)
        return;
    symbols->mini_debug_file = object_open_packed(object, packed.at, cursor_left(&packed));
    if (symbols->mini_debug_file)
        symbol_table_read(symbols->mini_debug_file, object, &symbols->table);
    else
        damage_report(&object->damage, section, 0, "does not unpack to an object file");
}

static void read_tables(struct symbols *symbols)
{
    symbols->complete = symbol_table_read(symbols->object, symbols->object, &symbols->table);
    symbols->own_count = symbols->table.count;
    if (symbols->debug_file &&
        symbol_table_read(symbols->debug_file, symbols->object, &symbols->table)) {
        symbols->first_indexed = symbols->own_count;
        symbols->complete = true;
    }
    if (!symbols->complete)
        read_mini_debug_info(symbols);
}

static void load(struct symbols *symbols)
{
    if (!once_begin(&symbols->loaded))
        return;
    libbfd_lock();
    read_tables(symbols);
    libbfd_unlock();
    once_end(&symbols->loaded);
}

static uint64_t rank(uint64_t claim, uint64_t size)
{
    return claim << CLAIM_SHIFT | (size & SIZE_MASK);
}

/* Adds the ranges that a symbol at `start` may name, and returns where they end. `next` is the
 * start of the following symbol that names code. By GNU's rule, the padding up to there goes to the
 * largest of the symbols at `start`. */
static uint64_t add_claims(const struct symbols *symbols, struct span_builder *spans,
                           uint32_t index, uint64_t start, uint64_t next)
{
    const struct symbol *symbol = &symbols->table.items[index];
    uint64_t room = MIN(symbol->section->size - symbol->value, UINT64_MAX - start);
    uint64_t size = MAX(symbol->size, 1);
    uint64_t end = start + MIN(size, room);
    next = MIN(next, start + room);

    span_builder_add(spans, start, MIN(end, next), rank(symbol->kind, size), index);
    /* In a partial table, a gap is likely to be a function that has no symbol. */
    if (symbols->complete || symbol->size == 0)
        span_builder_add(spans, end, next, rank(CLAIM_NEAREST, ~size), index);
    if (symbols->complete)
        return next;
    span_builder_add(spans, next, end, rank(CLAIM_ENCLOSING, size), index);
    return MAX(next, end);
}

static bool can_name_code(const struct symbols *symbols, struct keyed start)
{
    return start.value >= symbols->first_indexed &&
           symbol_names_code(&symbols->table.items[start.value]);
}

static void map_addresses(struct symbols *symbols)
{
    const struct keyed *group = symbols->by_start.items;
    const struct keyed *end = group + symbols->by_start.count;
    struct span_builder spans = {0};
    uint64_t reach = 0;
    while (group < end) {
        if (end - group > PREFETCH_DISTANCE) /* The table is in no order of address. */
            __builtin_prefetch(&symbols->table.items[group[PREFETCH_DISTANCE].value].kind);
        const struct keyed *next = group + 1;
        while (next < end && (next->key == group->key || !can_name_code(symbols, *next)))
            next++;
        if (reach <= group->key)
            span_builder_settle(&spans);
        /* Of equal spans the builder keeps the last, and GNU the first symbol, so go backwards. */
        for (const struct keyed *member = next; member-- > group;) {
            if (!can_name_code(symbols, *member))
                continue;
            uint64_t claimed = add_claims(symbols, &spans, (uint32_t)member->value, group->key,
                                          next < end ? next->key : UINT64_MAX);
            reach = MAX(reach, claimed);
        }
        group = next;
    }
    symbols->by_address = trie_build(&spans, &symbols->arena);
    span_builder_free(&spans);
}

static void build_index(struct symbols *symbols)
{
    keyed_vec *starts = &symbols->by_start;
    VEC_RESERVE(starts, symbols->table.count);
    for (size_t i = 0; i < symbols->table.count; i++) {
        const struct symbol *symbol = &symbols->table.items[i];
        if (symbol->kind < SYMBOL_MARKER && symbol->section &&
            symbol->value < symbol->section->size)
            VEC_PUSH(starts) = (struct keyed){symbol->section->linear + symbol->value, i};
    }
    sort_keyed(starts->items, starts->count);
    if (symbols->object->layout.is_elf)
        map_addresses(symbols);
}

static void load_index(struct symbols *symbols)
{
    if (!once_begin(&symbols->indexed))
        return;
    load(symbols);
    build_index(symbols);
    once_end(&symbols->indexed);
}

const struct symbol *symbols_find(struct symbols *symbols, const struct section *section,
                                  uint64_t offset)
{
    load_index(symbols);
    uint32_t index = trie_find(&symbols->by_address, section->linear + offset);
    return index == SPAN_NONE ? NULL : &symbols->table.items[index];
}

struct symbol_group symbols_starting_at(struct symbols *symbols, const struct section *section,
                                        uint64_t offset)
{
    load_index(symbols);
    const keyed_vec *starts = &symbols->by_start;
    uint64_t start = section->linear + offset;
    size_t first = search_keyed(starts->items, starts->count, start);
    size_t count = 0;
    while (count < SYMBOL_GROUP_LIMIT && first + count < starts->count &&
           starts->items[first + count].key == start)
        count++;
    return (struct symbol_group){symbols->table.items, count ? &starts->items[first] : NULL, count};
}

bool symbols_in_main_file(const struct symbols *symbols, const struct symbol *symbol)
{
    return (size_t)(symbol - symbols->table.items) < symbols->own_count;
}

const symbol_vec *symbols_all(struct symbols *symbols)
{
    load(symbols);
    return &symbols->table;
}

bool symbols_are_complete(struct symbols *symbols)
{
    load(symbols);
    return symbols->complete;
}

const struct symbol *symbols_named(struct symbols *symbols, const char *name)
{
    load(symbols);
    return symbol_names_find(&symbols->names, &symbols->table, name);
}

#include "object/symbols.h"

#include "base/cursor.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/span_map.h"
#include "base/threads.h"
#include "base/trie.h"
#include "base/vec.h"
#include "object/contents.h"
#include "object/libbfd.h"
#include "object/saved_symbols.h"
#include "object/saved_symbols_writer.h"
#include "object/symbol_addresses.h"
#include "object/symbol_names.h"

#include <stdatomic.h>
#include <stdlib.h>

/* An index costs ten to twenty scans. Building it after fewer wastes less on a client that goes on
 * to ask many questions. */
enum { SCAN_LIMIT = 5 };

enum { OWN_TABLE, DEBUG_TABLE, MINI_DEBUG_TABLE, TABLE_COUNT };

/* The symbols that one scan found near a place. They are kept, as callers point to them. */
struct excerpt {
    symbol_vec symbols;
    struct symbol_addresses index;
};

struct symbols {
    struct object *object, *debug_file, *mini_debug_file;

    struct once opened;
    struct saved_symbols *saved; /* With these, the tables are empty. */
    struct symbol_table tables[TABLE_COUNT];
    /* Some linkers leave versions out of a full table, so names are sought here first. */
    struct symbol_table versioned_table;
    bool complete;

    struct once loaded;
    symbol_vec all;

    atomic_uint address_scans;
    struct excerpt excerpts[SCAN_LIMIT];
    struct once indexed;
    struct symbol_addresses addresses;

    unsigned name_scans;
    struct once versioned_loaded;
    symbol_vec versioned;
    struct symbol_names names;

    unsigned size_scans;
    struct once bounded;
    struct symbol_bounds bounds;
};

struct symbols *symbols_open(struct object *object, struct object *debug_file,
                             struct demangler demangler)
{
    struct symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->object = object;
    symbols->debug_file = debug_file;
    uint64_t source_size = object->image.size + (debug_file ? debug_file->image.size : 0);
    symbol_names_init(&symbols->names, object, &symbols->versioned, &symbols->all, source_size,
                      demangler);
    return symbols;
}

void symbols_close(struct symbols *symbols)
{
    saved_symbols_close(symbols->saved);
    symbol_bounds_free(&symbols->bounds);
    symbol_names_free(&symbols->names);
    VEC_FREE(&symbols->versioned);
    symbol_addresses_free(&symbols->addresses);
    for (size_t i = 0; i < SCAN_LIMIT; i++) {
        symbol_addresses_free(&symbols->excerpts[i].index);
        VEC_FREE(&symbols->excerpts[i].symbols);
    }
    VEC_FREE(&symbols->all);
    symbol_table_close(&symbols->versioned_table);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        symbol_table_close(&symbols->tables[i]);
    object_close(symbols->mini_debug_file);
    free(symbols);
}

/* MiniDebugInfo holds the functions that .dynsym lacks, so the two are used together. */
static void open_mini_debug_info(struct symbols *symbols)
{
    static const char section[] = ".gnu_debugdata";
    struct object *object = symbols->object;
    struct cursor packed = contents_cursor(object, section);
    if (cursor_left(&packed) == 0)
        return;
    symbols->mini_debug_file = object_open_packed(object, packed.at, cursor_left(&packed));
    if (symbols->mini_debug_file)
        symbol_table_open(&symbols->tables[MINI_DEBUG_TABLE], symbols->mini_debug_file, object);
    else
        damage_report(&object->damage, section, 0, "does not unpack to an object file");
}

static void open_file_tables(struct symbols *symbols)
{
    struct symbol_table *own = &symbols->tables[OWN_TABLE];
    struct symbol_table *debug = &symbols->tables[DEBUG_TABLE];
    libbfd_lock();
    symbol_table_open(own, symbols->object, symbols->object);
    if (own->is_full)
        symbol_table_open_versioned(&symbols->versioned_table, symbols->object);
    if (symbols->debug_file)
        symbol_table_open(debug, symbols->debug_file, symbols->object);
    own->is_superseded = debug->is_full;
    symbols->complete = own->is_full || debug->is_full;
    if (!symbols->complete)
        open_mini_debug_info(symbols);
    libbfd_unlock();
}

static void open_tables(struct symbols *symbols)
{
    if (!once_begin(&symbols->opened))
        return;
    struct object *source = symbols->debug_file ? symbols->debug_file : symbols->object;
    if (source->index) {
        symbols->saved =
            saved_symbols_open(source, &symbols->object->layout, symbols->names.demangler);
        symbols->complete = saved_symbols_are_complete(symbols->saved);
    } else {
        open_file_tables(symbols);
    }
    once_end(&symbols->opened);
}

static void scan_table(const struct symbol_table *table, struct symbol_scan scan)
{
    libbfd_lock();
    symbol_table_scan(table, scan);
    libbfd_unlock();
}

static void scan_all(const struct symbols *symbols, struct symbol_scan scan)
{
    for (size_t i = 0; i < TABLE_COUNT; i++)
        scan_table(&symbols->tables[i], scan);
}

static void append(void *context, const struct symbol *symbol)
{
    symbol_vec *symbols = context;
    VEC_PUSH(symbols) = *symbol;
}

static struct symbol_scan append_to(symbol_vec *symbols)
{
    return (struct symbol_scan){append, symbols, NULL};
}

const symbol_vec *symbols_all(struct symbols *symbols)
{
    open_tables(symbols);
    if (symbols->saved)
        return saved_symbols_all(symbols->saved);
    if (once_begin(&symbols->loaded)) {
        size_t count = 0;
        for (size_t i = 0; i < TABLE_COUNT; i++)
            count += symbols->tables[i].count;
        VEC_RESERVE(&symbols->all, count);
        scan_all(symbols, append_to(&symbols->all));
        once_end(&symbols->loaded);
    }
    return &symbols->all;
}

bool symbols_have_debug_file(const struct symbols *symbols)
{
    return symbols->debug_file != NULL;
}

bool symbols_are_complete(struct symbols *symbols)
{
    open_tables(symbols);
    return symbols->complete;
}

void symbols_stop_scanning(struct symbols *symbols)
{
    atomic_store(&symbols->address_scans, SCAN_LIMIT);
    symbols->name_scans = symbols->size_scans = SCAN_LIMIT;
}

static void make_excerpt(struct symbols *symbols, struct place place, struct excerpt *excerpt)
{
    struct symbol_neighbours neighbours;
    scan_all(symbols, symbol_neighbours_start(&neighbours, place));
    excerpt->symbols = symbol_neighbours_finish(&neighbours);
    symbol_addresses_build(&excerpt->index, &excerpt->symbols, symbols->complete);
}

/* Returns an index that is right at least for this place. */
static const struct symbol_addresses *index_for(struct symbols *symbols, struct place place)
{
    open_tables(symbols);
    if (!symbols->saved &&
        atomic_load_explicit(&symbols->address_scans, memory_order_relaxed) < SCAN_LIMIT) {
        unsigned turn = atomic_fetch_add(&symbols->address_scans, 1);
        if (turn < SCAN_LIMIT) {
            make_excerpt(symbols, place, &symbols->excerpts[turn]);
            return &symbols->excerpts[turn].index;
        }
    }
    if (once_begin(&symbols->indexed)) {
        const symbol_vec *all = symbols_all(symbols);
        symbol_addresses_build(&symbols->addresses, all, symbols->complete);
        once_end(&symbols->indexed);
    }
    return &symbols->addresses;
}

const struct symbol *symbols_find(struct symbols *symbols, const struct section *section,
                                  uint64_t offset)
{
    if (!symbols->object->layout.is_elf)
        return NULL;
    const struct symbol_addresses *index = index_for(symbols, (struct place){section, offset});
    uint32_t found = trie_find(&index->names_code, section->linear + offset);
    return found == SPAN_NONE ? NULL : &index->table[found];
}

struct symbol_group symbols_starting_at(struct symbols *symbols, const struct section *section,
                                        uint64_t offset)
{
    const struct symbol_addresses *index = index_for(symbols, (struct place){section, offset});
    const keyed_vec *starts = &index->by_start;
    uint64_t start = section->linear + offset;
    size_t first = search_keyed(starts->items, starts->count, start);
    size_t count = 0;
    while (count < SYMBOL_GROUP_LIMIT && first + count < starts->count &&
           starts->items[first + count].key == start)
        count++;
    return (struct symbol_group){index->table, count ? &starts->items[first] : NULL, count};
}

static void load_for_names(struct symbols *symbols)
{
    if (!once_begin(&symbols->versioned_loaded))
        return;
    symbols_all(symbols);
    scan_table(&symbols->versioned_table, append_to(&symbols->versioned));
    once_end(&symbols->versioned_loaded);
}

/* Returns false if a saved index is damaged. */
static bool search_stored(struct symbols *symbols, struct name_search *search)
{
    open_tables(symbols);
    if (symbols->saved)
        return saved_symbols_search_stored(symbols->saved, search);
    if (symbols->name_scans < SCAN_LIMIT) {
        symbols->name_scans++;
        scan_table(&symbols->versioned_table, name_search_scan(search));
        scan_all(symbols, name_search_scan(search));
    } else {
        load_for_names(symbols);
        symbol_names_search_stored(&symbols->names, search);
    }
    return true;
}

static void search_demangled(struct symbols *symbols, struct name_search *search)
{
    if (symbols->saved) {
        saved_symbols_search_demangled(symbols->saved, search);
    } else {
        load_for_names(symbols);
        symbol_names_search_demangled(&symbols->names, search);
    }
}

void symbols_named(struct symbols *symbols, const char *name, symbol_vec *found)
{
    struct name_search search;
    name_search_start(&search, &symbols->object->layout, name, found);
    if (search_stored(symbols, &search) && found->count == 0)
        search_demangled(symbols, &search);
    name_search_finish(&search);
}

enum size_fit symbols_keep_by_size(struct symbols *symbols, symbol_vec *candidates, uint64_t size)
{
    const struct layout *layout = &symbols->object->layout;
    bool is_complete = symbols_are_complete(symbols);
    if (symbols->saved)
        return saved_symbols_keep_by_size(symbols->saved, candidates, size);
    if (symbols->size_scans < SCAN_LIMIT) {
        symbols->size_scans++;
        struct symbol_bounds near;
        symbol_bounds_start(&near, layout, is_complete);
        symbol_bounds_confine(&near, candidates, size);
        scan_all(symbols, symbol_bounds_scan(&near));
        symbol_bounds_finish(&near);
        enum size_fit fit = symbol_bounds_keep_best(&near, candidates, size);
        symbol_bounds_free(&near);
        return fit;
    }
    if (once_begin(&symbols->bounded)) {
        symbol_bounds_start(&symbols->bounds, layout, is_complete);
        scan_all(symbols, symbol_bounds_scan(&symbols->bounds));
        symbol_bounds_finish(&symbols->bounds);
        once_end(&symbols->bounded);
    }
    return symbol_bounds_keep_best(&symbols->bounds, candidates, size);
}

void symbols_save(struct symbols *symbols, struct index_writer *writer)
{
    load_for_names(symbols);
    saved_symbols_write(&symbols->names, symbols->complete, writer);
}

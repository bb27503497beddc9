#include "object/saved_symbols.h"

#include "base/arena.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "index/file.h"
#include "index/format.h"
#include "index/name_table.h"
#include "index/packed_table.h"
#include "index/sorted_table.h"
#include "object/saved_symbols_format.h"

#include <stdlib.h>

struct saved_symbols {
    struct object *source;
    const struct layout *layout;
    const struct index_file *file;
    bool is_open, is_complete;
    struct packed_table texts;
    struct sorted_table tables[SAVED_TABLE_COUNT];
    struct name_table stored_names, demangled_names;
    struct arena latest_names; /* demangled for the latest search */

    /* All symbols are loaded only for a search by address, or with other demangler settings. */
    struct once loaded;
    symbol_vec versioned, all;
    struct symbol_names names;
};

static bool open_tables(struct saved_symbols *saved)
{
    const struct index_file *file = saved->file;
    struct index_extent extent = file->sections[INDEX_SYMBOLS];
    struct packed_table flags;
    if (!packed_table_open(&flags, file, &extent, 1) || !packed_table_verify(&flags, file, 0))
        return false;
    saved->is_complete = packed_value(&flags, 0, 0) & SAVED_SYMBOLS_ARE_COMPLETE;
    if (!packed_table_open(&saved->texts, file, &extent, 1))
        return false;
    for (size_t i = 0; i < SAVED_TABLE_COUNT; i++)
        if (!sorted_table_open(&saved->tables[i], file, &extent, SAVED_COLUMN_COUNT))
            return false;
    extent = file->sections[INDEX_SYMBOL_NAMES];
    return name_table_open(&saved->stored_names, file, &extent) &&
           name_table_open(&saved->demangled_names, file, &extent);
}

struct saved_symbols *saved_symbols_open(struct object *source, const struct layout *layout,
                                         struct demangler demangler)
{
    struct saved_symbols *saved = memory_zeroed(1, sizeof *saved);
    saved->source = source;
    saved->layout = layout;
    saved->file = source->index;
    symbol_names_init(&saved->names, source, &saved->versioned, &saved->all, source->image.size,
                      demangler);
    saved->is_open = open_tables(saved);
    return saved;
}

void saved_symbols_close(struct saved_symbols *saved)
{
    if (!saved)
        return;
    symbol_names_free(&saved->names);
    VEC_FREE(&saved->versioned);
    VEC_FREE(&saved->all);
    arena_free(&saved->latest_names);
    free(saved);
}

bool saved_symbols_are_complete(const struct saved_symbols *saved)
{
    return saved->is_complete;
}

static bool bad_symbol(const struct saved_symbols *saved)
{
    return index_damaged(saved->file, saved->file->sections[INDEX_SYMBOLS].start, "bad symbol");
}

static bool read_row(const struct saved_symbols *saved, uint64_t number, uint64_t *row)
{
    for (size_t i = 0; i < SAVED_TABLE_COUNT; i++) {
        if (number < saved->tables[i].row_count)
            return sorted_table_read(&saved->tables[i], number, row);
        number -= saved->tables[i].row_count;
    }
    return bad_symbol(saved);
}

static bool read_text(const struct saved_symbols *saved, uint64_t number, const char **text)
{
    return number == 0 ||
           (packed_table_verify(&saved->texts, saved->file, number - 1) &&
            index_string(saved->file, packed_value(&saved->texts, number - 1, 0), text));
}

static bool read_section(const struct saved_symbols *saved, uint64_t number,
                         const struct section **section)
{
    const struct layout *layout = saved->layout;
    if (number == 0)
        return true;
    if (number > layout->section_count)
        return bad_symbol(saved);
    *section = &layout->sections[number - 1];
    return (*section)->is_allocated || bad_symbol(saved);
}

static bool decode_symbol(const struct saved_symbols *saved, const uint64_t *row,
                          struct symbol *symbol)
{
    if (row[SAVED_KIND] >= COUNT_OF(saved_kinds) || row[SAVED_NAME] == INDEX_NO_STRING)
        return bad_symbol(saved);
    *symbol = (struct symbol){
        .size = row[SAVED_SIZE],
        .kind = saved_kinds[row[SAVED_KIND]],
        .is_superseded = row[SAVED_FLAGS] & SAVED_IS_SUPERSEDED,
        .is_hidden_version = row[SAVED_FLAGS] & SAVED_VERSION_IS_HIDDEN,
    };
    if (!read_section(saved, row[SAVED_SECTION], &symbol->section))
        return false;
    const struct layout *layout = saved->layout;
    uint64_t section_start = symbol_position(layout, symbol); /* as its value is still 0 */
    symbol->value = (row[SAVED_POSITION] - section_start) & layout->address_mask;
    return index_string(saved->file, row[SAVED_NAME], &symbol->name) &&
           read_text(saved, row[SAVED_FILE_TEXT], &symbol->file) &&
           read_text(saved, row[SAVED_VERSION_TEXT], &symbol->version);
}

struct saved_search {
    struct saved_symbols *saved;
    struct name_search *search;
    bool is_demangled;
};

static bool offer_match(void *context, uint64_t number)
{
    const struct saved_search *job = context;
    struct saved_symbols *saved = job->saved;
    if (job->search->offer_count == NAMESAKE_LIMIT)
        return true;
    uint64_t row[SAVED_COLUMN_COUNT] = {0};
    struct symbol symbol = {0};
    if (!read_row(saved, number, row) || !decode_symbol(saved, row, &symbol))
        return false;
    const char *name = symbol.name;
    if (job->is_demangled)
        name = demangle_name(name, saved->source->leading_char, (struct demangler){0},
                             &saved->latest_names);
    if (name)
        name_search_offer(job->search, &symbol, name);
    return true;
}

static bool search_table(struct saved_symbols *saved, struct name_search *search, bool is_demangled)
{
    search->offer_count = 0;
    bool is_intact = saved->is_open &&
                     name_table_find(is_demangled ? &saved->demangled_names : &saved->stored_names,
                                     name_table_hash(search->name, search->length), offer_match,
                                     &(struct saved_search){saved, search, is_demangled});
    if (!is_intact)
        search->found->count = 0;
    return is_intact;
}

bool saved_symbols_search_stored(struct saved_symbols *saved, struct name_search *search)
{
    return search_table(saved, search, false);
}

struct loaded_symbol {
    struct symbol symbol;
    bool is_only_for_names;
};

/* Loads the symbols in their original order, or none of them. */
static void load_all(struct saved_symbols *saved)
{
    uint64_t count = 0;
    for (size_t i = 0; saved->is_open && i < SAVED_TABLE_COUNT; i++)
        count += saved->tables[i].row_count;
    VEC(struct loaded_symbol) symbols = {0};
    keyed_vec order = {0};
    for (uint64_t number = 0; number < count; number++) {
        uint64_t row[SAVED_COLUMN_COUNT] = {0};
        struct loaded_symbol *loaded = &VEC_PUSH(&symbols);
        if (!read_row(saved, number, row) || !decode_symbol(saved, row, &loaded->symbol)) {
            order.count = 0;
            break;
        }
        loaded->is_only_for_names = row[SAVED_FLAGS] & SAVED_ONLY_FOR_NAMES;
        VEC_PUSH(&order) = (struct keyed){row[SAVED_ORDER], number};
    }
    sort_keyed(order.items, order.count);
    for (size_t i = 0; i < order.count; i++) {
        const struct loaded_symbol *loaded = &symbols.items[order.items[i].value];
        symbol_vec *table = loaded->is_only_for_names ? &saved->versioned : &saved->all;
        VEC_PUSH(table) = loaded->symbol;
    }
    VEC_FREE(&order);
    VEC_FREE(&symbols);
}

const symbol_vec *saved_symbols_all(struct saved_symbols *saved)
{
    if (once_begin(&saved->loaded)) {
        load_all(saved);
        once_end(&saved->loaded);
    }
    return &saved->all;
}

void saved_symbols_search_demangled(struct saved_symbols *saved, struct name_search *search)
{
    if (demangler_is_default(saved->names.demangler)) {
        arena_free(&saved->latest_names);
        search_table(saved, search, true);
        return;
    }
    saved_symbols_all(saved);
    symbol_names_search_demangled(&saved->names, search);
}

struct saved_bounds {
    const struct saved_symbols *saved;
    bool is_damaged;
};

static bool has_saved_bound(void *context, enum bound_kind kind, uint64_t low, uint64_t high)
{
    struct saved_bounds *bounds = context;
    size_t table = kind == BOUND_FUNCTION ? SAVED_FUNCTIONS : SAVED_OTHER_BOUNDS;
    bool has_key;
    bounds->is_damaged |= !sorted_table_has_key(&bounds->saved->tables[table], low, high, &has_key);
    return has_key;
}

enum size_fit saved_symbols_keep_by_size(struct saved_symbols *saved, symbol_vec *candidates,
                                         uint64_t size)
{
    struct saved_bounds bounds = {.saved = saved};
    struct size_judge judge = {saved->layout, saved->is_complete, has_saved_bound, &bounds};
    enum size_fit fit = size_judge_keep_best(&judge, candidates, size);
    if (bounds.is_damaged)
        candidates->count = 0;
    return fit;
}

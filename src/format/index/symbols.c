#include "format/index/symbols.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/compiler.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "demangle/demangle.h"
#include "format/format.h"
#include "format/index/file.h"
#include "format/index/tables.h"
#include "format/object.h"
#include "format/symbol.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

enum { SAVED_SYMBOLS_ARE_COMPLETE = 1 };

/* The symbols are in three tables, one for each `enum bound_kind`. */
enum { SAVED_FUNCTIONS = 0, SAVED_OTHER_BOUNDS = 1, SAVED_REST = 2, SAVED_TABLE_COUNT };

enum {
    SAVED_POSITION = 0,
    SAVED_SECTION = 1, /* This and the two texts count from 1, and 0 is none. */
    SAVED_SIZE = 2,
    SAVED_KIND = 3,
    SAVED_NAME = 4,
    SAVED_FILE_TEXT = 5,
    SAVED_VERSION_TEXT = 6,
    SAVED_FLAGS = 7,
    SAVED_ORDER = 8,
    SAVED_COLUMN_COUNT,
};

enum { SAVED_VERSION_IS_HIDDEN = 1, SAVED_IS_SUPERSEDED = 2, SAVED_ONLY_FOR_NAMES = 4 };

static const enum symbol_kind saved_kinds[] = {
    [0] = SYMBOL_FUNCTION, [1] = SYMBOL_OTHER_TYPED, [2] = SYMBOL_LABEL,
    [3] = SYMBOL_DATA,     [4] = SYMBOL_MARKER,      [5] = SYMBOL_UNDEFINED,
};

struct saved_symbols {
    struct symbol_table table;
    enum symbol_table_kind kind;
    const struct layout *layout; /* the binary's, which has the same sections as the index */
    uint64_t shift;              /* from the index's addresses to the binary's */
    const struct index_file *file;

    bool is_open;
    struct packed_table texts;
    struct sorted_table tables[SAVED_TABLE_COUNT];
    struct name_table stored_names, demangled_names;
};

static size_t table_for(enum bound_kind kind)
{
    if (kind == BOUND_NONE)
        return SAVED_REST;
    return kind == BOUND_FUNCTION ? SAVED_FUNCTIONS : SAVED_OTHER_BOUNDS;
}

static bool open_tables(struct saved_symbols *saved)
{
    const struct index_file *file = saved->file;
    struct index_extent extent = file->sections[INDEX_SYMBOLS];
    uint64_t flags;
    if (!single_value_read(file, &extent, &flags))
        return false;
    saved->table.is_full = flags & SAVED_SYMBOLS_ARE_COMPLETE;
    if (!packed_table_open(&saved->texts, file, &extent, 1))
        return false;
    for (size_t i = 0; i < SAVED_TABLE_COUNT; i++)
        if (!sorted_table_open(&saved->tables[i], file, &extent, SAVED_COLUMN_COUNT))
            return false;
    extent = file->sections[INDEX_SYMBOL_NAMES];
    return name_table_open(&saved->stored_names, file, &extent) &&
           name_table_open(&saved->demangled_names, file, &extent);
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
    uint64_t section_start = symbol_start(layout, symbol); /* as its value is still 0 */
    uint64_t shift = symbol->section ? saved->shift : 0;
    symbol->value = (row[SAVED_POSITION] + shift - section_start) & layout->address_mask;
    return index_string(saved->file, row[SAVED_NAME], &symbol->name) &&
           read_text(saved, row[SAVED_FILE_TEXT], &symbol->file) &&
           read_text(saved, row[SAVED_VERSION_TEXT], &symbol->version);
}

struct name_search {
    const struct saved_symbols *saved;
    namesake_visitor *visit;
    void *context;
    bool is_intact;
};

static bool visit_match(void *context, uint64_t number)
{
    struct name_search *search = context;
    uint64_t row[SAVED_COLUMN_COUNT] = {0};
    struct symbol symbol = {0};
    search->is_intact =
        read_row(search->saved, number, row) && decode_symbol(search->saved, row, &symbol);
    return search->is_intact && search->visit(search->context, &symbol);
}

static bool visit_named(const struct symbol_table *table, const char *name, size_t length,
                        bool is_demangled, namesake_visitor *visit, void *context)
{
    const struct saved_symbols *saved = (const struct saved_symbols *)table;
    struct name_search search = {saved, visit, context, true};
    return saved->is_open &&
           name_table_find(is_demangled ? &saved->demangled_names : &saved->stored_names,
                           name_table_hash(name, length), visit_match, &search) &&
           search.is_intact;
}

static bool find_bound(const struct symbol_table *table, enum bound_kind kind, uint64_t low,
                       uint64_t high, bool *is_found)
{
    const struct saved_symbols *saved = (const struct saved_symbols *)table;
    return sorted_table_has_key(&saved->tables[table_for(kind)], low - saved->shift,
                                high - saved->shift, is_found);
}

/* Visits the symbols in their original order. On damage, it visits none. */
static void scan_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    const struct saved_symbols *saved = (const struct saved_symbols *)table;
    uint64_t count = 0;
    for (size_t i = 0; saved->is_open && i < SAVED_TABLE_COUNT; i++)
        count += saved->tables[i].row_count;

    symbol_vec symbols = {0};
    keyed_vec order = {0};
    for (uint64_t number = 0; number < count; number++) {
        uint64_t row[SAVED_COLUMN_COUNT] = {0};
        if (!read_row(saved, number, row) || !decode_symbol(saved, row, &VEC_PUSH(&symbols))) {
            order.count = 0;
            break;
        }
        bool is_versioned = row[SAVED_FLAGS] & SAVED_ONLY_FOR_NAMES;
        if (is_versioned == (saved->kind == SYMBOLS_VERSIONED))
            VEC_PUSH(&order) = (struct keyed){row[SAVED_ORDER], number};
    }
    sort_keyed(order.items, order.count);
    for (size_t i = 0; i < order.count; i++)
        scan.visit(scan.context, &symbols.items[order.items[i].value]);
    VEC_FREE(&order);
    VEC_FREE(&symbols);
}

struct symbol_table *index_open_symbols(struct object *source, struct object *binary,
                                        enum symbol_table_kind kind)
{
    static const struct symbol_table_methods methods = {scan_symbols, visit_named, find_bound,
                                                        symbol_table_free};
    if (kind == SYMBOLS_EMBEDDED) /* Embedded symbols were saved with the main table. */
        return NULL;
    struct saved_symbols *saved = memory_zeroed(1, sizeof *saved);
    saved->table = (struct symbol_table){&methods, .source = source, .binary = binary};
    saved->kind = kind;
    saved->layout = &binary->layout;
    saved->shift = layout_shift(&source->layout, &binary->layout);
    saved->file = source->state;
    saved->is_open = open_tables(saved);
    return &saved->table;
}

struct listed_symbol {
    const struct symbol *symbol;
    uint64_t file_text, version_text;
    uint64_t number; /* of its row, counting through the three tables */
};

struct known_text {
    uint64_t address;
    uint64_t number;
};

struct symbol_saving {
    const struct object *object;
    struct index_writer *writer;
    VEC(struct listed_symbol) symbols;   /* in the order in which a search visits them */
    size_t versioned_count;              /* how many of them come from the table of versions */
    keyed_vec tables[SAVED_TABLE_COUNT]; /* positions, and indexes in `symbols` */

    /* Many symbols share a file or a version, and a number is shorter than a string's reference. */
    VEC(uint64_t) texts;
    struct table known_texts;
    struct arena arena;
};

static uint64_t intern_text(struct symbol_saving *saving, const char *text)
{
    if (!text)
        return 0;
    struct known_text *known =
        table_intern(&saving->known_texts, (uintptr_t)text, &saving->arena, sizeof *known);
    if (known->number == 0) {
        VEC_PUSH(&saving->texts) = index_writer_string(saving->writer, text);
        known->number = saving->texts.count;
    }
    return known->number;
}

static void list_symbol(struct symbol_saving *saving, const struct symbol *symbol)
{
    keyed_vec *table = &saving->tables[table_for(symbol_bound_kind(symbol))];
    VEC_PUSH(table) =
        (struct keyed){symbol_start(&saving->object->layout, symbol), saving->symbols.count};
    struct listed_symbol listed = {.symbol = symbol};
    listed.file_text = intern_text(saving, symbol->file);
    listed.version_text = intern_text(saving, symbol->version);
    VEC_PUSH(&saving->symbols) = listed;
}

static uint64_t saved_kind(enum symbol_kind kind)
{
    uint64_t number = 0;
    while (saved_kinds[number] != kind)
        number++;
    return number;
}

static void fill_row(struct symbol_saving *saving, struct keyed entry, uint64_t *row)
{
    const struct listed_symbol *listed = &saving->symbols.items[entry.value];
    const struct symbol *symbol = listed->symbol;
    row[SAVED_POSITION] = entry.key;
    row[SAVED_SECTION] =
        symbol->section ? layout_section_index(&saving->object->layout, symbol->section) + 1 : 0;
    row[SAVED_SIZE] = symbol->size;
    row[SAVED_KIND] = saved_kind(symbol->kind);
    row[SAVED_NAME] = index_writer_string(saving->writer, symbol->name);
    row[SAVED_FILE_TEXT] = listed->file_text;
    row[SAVED_VERSION_TEXT] = listed->version_text;
    row[SAVED_FLAGS] = (symbol->is_hidden_version ? SAVED_VERSION_IS_HIDDEN : 0) |
                       (symbol->is_superseded ? SAVED_IS_SUPERSEDED : 0) |
                       (entry.value < saving->versioned_count ? SAVED_ONLY_FOR_NAMES : 0);
    row[SAVED_ORDER] = entry.value;
}

static void write_tables(struct symbol_saving *saving)
{
    uint64_t number = 0;
    for (keyed_vec *table = saving->tables; table < saving->tables + SAVED_TABLE_COUNT; table++) {
        sort_keyed(table->items, table->count);
        uint64_t *rows = memory_resize(NULL, table->count + 1, SAVED_COLUMN_COUNT * sizeof *rows);
        for (size_t i = 0; i < table->count; i++) {
            fill_row(saving, table->items[i], rows + i * SAVED_COLUMN_COUNT);
            saving->symbols.items[table->items[i].value].number = number++;
        }
        sorted_table_write(&saving->writer->sections[INDEX_SYMBOLS], rows, table->count,
                           SAVED_COLUMN_COUNT);
        free(rows);
        VEC_FREE(table);
    }
}

enum { NAMES_PER_TASK = 1024 };

struct hashing_job {
    const struct symbol_saving *saving;
    bool demangles;
    struct keyed *entries; /* parallel to the symbols */
};

#define NOT_MANGLED UINT64_MAX

/* Names are demangled in the default way, so that the index does not depend on the options. */
static void hash_name(const struct hashing_job *job, size_t index, struct arena *arena)
{
    const struct object *object = job->saving->object;
    const struct listed_symbol *listed = &job->saving->symbols.items[index];
    const char *name = listed->symbol->name;
    if (job->demangles)
        name = demangle_name(name, object->leading_char, (struct demangler){0}, arena);
    job->entries[index] =
        name ? (struct keyed){name_table_hash(name, symbol_name_length(&object->layout, name)),
                              listed->number}
             : (struct keyed){.value = NOT_MANGLED};
    arena_reset(arena);
}

static bool needs_main_worker(const struct hashing_job *job, size_t index)
{
    return job->demangles &&
           demangle_needs_large_stack(job->saving->symbols.items[index].symbol->name,
                                      (struct demangler){0});
}

static void hash_names(void *context, size_t task, size_t worker)
{
    (void)worker;
    const struct hashing_job *job = context;
    struct arena arena = {0};
    for (size_t i = task * NAMES_PER_TASK;
         i < MIN((task + 1) * NAMES_PER_TASK, job->saving->symbols.count); i++)
        if (!needs_main_worker(job, i))
            hash_name(job, i, &arena);
    arena_free(&arena);
}

static void write_names(struct symbol_saving *saving, bool demangles)
{
    size_t count = saving->symbols.count;
    keyed_vec entries = {0};
    VEC_RESERVE(&entries, count);
    struct hashing_job job = {saving, demangles, entries.items};
    parallel_for(howmany(count, NAMES_PER_TASK), true, hash_names, &job);
    struct arena arena = {0};
    for (size_t i = 0; i < count; i++) {
        if (needs_main_worker(&job, i))
            hash_name(&job, i, &arena);
        if (entries.items[i].value != NOT_MANGLED)
            entries.items[entries.count++] = entries.items[i];
    }
    arena_free(&arena);
    name_table_write(&saving->writer->sections[INDEX_SYMBOL_NAMES], &entries);
    VEC_FREE(&entries);
}

void index_write_symbols(struct index_writer *writer, const struct object *object,
                         const struct symbol_list *symbols)
{
    struct symbol_saving saving = {
        .object = object, .writer = writer, .versioned_count = symbols->versioned_count};
    for (size_t i = 0; i < symbols->all.count; i++)
        list_symbol(&saving, symbols->all.items[i]);

    byte_vec *output = &writer->sections[INDEX_SYMBOLS];
    single_value_write(output, symbols->is_complete ? SAVED_SYMBOLS_ARE_COMPLETE : 0);
    packed_table_write(output, saving.texts.items, saving.texts.count, 1);
    write_tables(&saving);
    write_names(&saving, false);
    write_names(&saving, true);

    VEC_FREE(&saving.symbols);
    VEC_FREE(&saving.texts);
    table_free(&saving.known_texts);
    arena_free(&saving.arena);
}

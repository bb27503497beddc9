#include "object/saved_symbols_writer.h"

#include "base/arena.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "demangle/demangle.h"
#include "index/format.h"
#include "index/name_table.h"
#include "index/packed_table.h"
#include "index/sorted_table.h"
#include "object/object.h"
#include "object/saved_symbols_format.h"
#include "object/symbol_sizes.h"
#include "object/symbol_table.h"

#include <stdint.h>
#include <stdlib.h>

struct listed_symbol {
    const struct symbol *symbol;
    uint64_t file_text, version_text;
    uint64_t number; /* of its row, counting through the three tables */
};

struct known_text {
    uint64_t address;
    uint64_t number;
};

struct saving {
    const struct object *object;
    struct index_writer *writer;
    VEC(struct listed_symbol) symbols;   /* in the order in which a search meets them */
    size_t only_for_names;               /* how many of them come from the table of versions */
    keyed_vec tables[SAVED_TABLE_COUNT]; /* positions, and indexes in `symbols` */

    /* Many symbols share a file or a version, and a number is shorter than a string's reference. */
    VEC(uint64_t) texts;
    struct table known_texts;
    struct arena arena;
};

static uint64_t number_text(struct saving *saving, const char *text)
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

static size_t table_for(const struct symbol *symbol)
{
    enum bound_kind kind = symbol_bound_kind(symbol);
    if (kind == BOUND_NONE)
        return SAVED_REST;
    return kind == BOUND_FUNCTION ? SAVED_FUNCTIONS : SAVED_OTHER_BOUNDS;
}

static void list_symbol(void *context, const struct symbol *symbol)
{
    struct saving *saving = context;
    keyed_vec *table = &saving->tables[table_for(symbol)];
    VEC_PUSH(table) =
        (struct keyed){symbol_position(&saving->object->layout, symbol), saving->symbols.count};
    struct listed_symbol listed = {.symbol = symbol};
    listed.file_text = number_text(saving, symbol->file);
    listed.version_text = number_text(saving, symbol->version);
    VEC_PUSH(&saving->symbols) = listed;
}

static uint64_t saved_kind(enum symbol_kind kind)
{
    uint64_t number = 0;
    while (saved_kinds[number] != kind)
        number++;
    return number;
}

static void fill_row(struct saving *saving, struct keyed entry, uint64_t *row)
{
    const struct listed_symbol *listed = &saving->symbols.items[entry.value];
    const struct symbol *symbol = listed->symbol;
    row[SAVED_POSITION] = entry.key;
    row[SAVED_SECTION] =
        symbol->section ? object_section_index(saving->object, symbol->section) + 1 : 0;
    row[SAVED_SIZE] = symbol->size;
    row[SAVED_KIND] = saved_kind(symbol->kind);
    row[SAVED_NAME] = index_writer_string(saving->writer, symbol->name);
    row[SAVED_FILE_TEXT] = listed->file_text;
    row[SAVED_VERSION_TEXT] = listed->version_text;
    row[SAVED_FLAGS] = (symbol->is_hidden_version ? SAVED_VERSION_IS_HIDDEN : 0) |
                       (symbol->is_superseded ? SAVED_IS_SUPERSEDED : 0) |
                       (entry.value < saving->only_for_names ? SAVED_ONLY_FOR_NAMES : 0);
    row[SAVED_ORDER] = entry.value;
}

static void write_tables(struct saving *saving)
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

/* Names are demangled in the default way, so that the index does not depend on the options. */
static void write_names(struct saving *saving, bool demangled)
{
    const struct object *object = saving->object;
    keyed_vec entries = {0};
    for (size_t i = 0; i < saving->symbols.count; i++) {
        const struct listed_symbol *listed = &saving->symbols.items[i];
        const char *name = listed->symbol->name;
        if (demangled)
            name = demangle_name(name, object->leading_char, (struct demangler){0}, &saving->arena);
        if (name)
            VEC_PUSH(&entries) = (struct keyed){
                name_table_hash(name, symbol_name_length(&object->layout, name)), listed->number};
    }
    name_table_write(&saving->writer->sections[INDEX_SYMBOL_NAMES], &entries);
    VEC_FREE(&entries);
}

void saved_symbols_write(const struct symbol_names *names, bool is_complete,
                         struct index_writer *writer)
{
    struct saving saving = {
        .object = names->object, .writer = writer, .only_for_names = names->tables[0]->count};
    symbol_names_visit(names, list_symbol, &saving);

    byte_vec *output = &writer->sections[INDEX_SYMBOLS];
    packed_table_write(output, &(uint64_t){is_complete ? SAVED_SYMBOLS_ARE_COMPLETE : 0}, 1, 1);
    packed_table_write(output, saving.texts.items, saving.texts.count, 1);
    write_tables(&saving);
    write_names(&saving, false);
    write_names(&saving, true);

    VEC_FREE(&saving.symbols);
    VEC_FREE(&saving.texts);
    table_free(&saving.known_texts);
    arena_free(&saving.arena);
}

/* Finds Go's table in a file of any format. Not every file has a section for it, but all have the
 * runtime's `moduledata`, which points to it and says where the text and the inlined calls are. */
#include "base/arena.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/format.h"
#include "format/object.h"
#include "format/symbol.h"
#include "go/table.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define BUILD_INFO_MAGIC "\xff Go buildinf:"

/* Indexes of words in a moduledata. It starts with a pointer to the table's header, and then a
 * slice for each of the table's six parts: a pointer, a length and an equal capacity. */
enum { SLICE_COUNT = 6, FUNCTION_LIST_LENGTH = 17, TEXT = 22, TEXT_END = 23 };

/* Releases keep adding words before the pointer to the functions' data (`gofunc`), so each word in
 * this range is tried. */
enum { FIRST_FUNCTION_DATA = 38, MODULE_WORDS = 56 };

enum { MODULES_TRIED = 16, TEXT_PART_LIMIT = 64 };

struct go_module {
    struct object *object;
    struct section_offset position;
    unsigned word_size;
};

static struct cursor bytes_of(struct object *object, const struct section *section)
{
    return object_bytes_at(object, (struct section_offset){section, 0});
}

static bool may_hold_module(const struct section *section)
{
    return section->is_allocated && section->is_writable && !section->is_code;
}

bool object_has_go_code(struct object *object, bool is_thorough)
{
    const char *const *names = object->format->go_sections;
    if (names[0])
        return object_has_section(object, names[0]) ||
               (is_thorough && object_has_section(object, names[1]));
    size_t budget = object->image.size; /* Sections can overlap. */
    for (size_t i = 0; i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        struct cursor bytes = bytes_of(object, section);
        if (!may_hold_module(section) || cursor_left(&bytes) > budget)
            continue;
        budget -= cursor_left(&bytes);
        if (memmem(bytes.at, cursor_left(&bytes), BUILD_INFO_MAGIC, strlen(BUILD_INFO_MAGIC)))
            return true;
    }
    return false;
}

static struct section_offset position_of_word(const struct go_module *module, unsigned index)
{
    return (struct section_offset){module->position.section,
                                   module->position.offset + (uint64_t)index * module->word_size};
}

static uint64_t number_at(const struct go_module *module, unsigned index)
{
    return cursor_peek(object_bytes_at(module->object, position_of_word(module, index)), 0,
                       module->word_size);
}

static uint64_t pointer_at(const struct go_module *module, unsigned index)
{
    return object_read_pointer(module->object, position_of_word(module, index), module->word_size);
}

/* True if the pointer at `index` is followed by a length and an equal capacity. */
static bool is_slice_at(const struct go_module *module, unsigned index)
{
    return number_at(module, index + 1) == number_at(module, index + 2);
}

static struct section_offset target_of(const struct go_module *module, unsigned index)
{
    return layout_next_position(&module->object->layout, pointer_at(module, index), NULL);
}

/* A large program's text is in several parts. The slice that lists them (`textsectmap`) is at
 * `index`, just after the pointer to the functions' data, or since Go 1.26 a word later. */
static bool read_text_parts(const struct go_module *module, unsigned index, struct go_table *table,
                            struct arena *arena)
{
    enum { OFFSET, END, ADDRESS, PART_WORDS };
    if (!is_slice_at(module, index))
        index++;
    uint64_t count = number_at(module, index + 1), text = pointer_at(module, TEXT);
    bool is_split = count > 1 && is_slice_at(module, index);
    table->part_count = is_split ? (size_t)MIN(count, TEXT_PART_LIMIT) : 1;
    struct go_text_part *parts = arena_alloc(arena, table->part_count, sizeof *parts);
    table->parts = parts;
    parts[0] = (struct go_text_part){0, pointer_at(module, TEXT_END) - text, text};
    struct go_module list = {module->object,
                             is_split ? target_of(module, index) : (struct section_offset){0},
                             module->word_size};
    for (unsigned i = 0; list.position.section && i < table->part_count; i++)
        parts[i] = (struct go_text_part){number_at(&list, PART_WORDS * i + OFFSET),
                                         number_at(&list, PART_WORDS * i + END),
                                         pointer_at(&list, PART_WORDS * i + ADDRESS)};
    return text != 0;
}

static bool read_module(const struct go_module *module, struct go_table *table, struct arena *arena)
{
    struct object *object = module->object;
    if (!go_table_read_header(table, object_bytes_at(object, target_of(module, 0))) ||
        number_at(module, FUNCTION_LIST_LENGTH) != table->function_count + UINT64_C(1))
        return false;
    go_table_check_order(table, &object->damage, arena);

    for (unsigned index = FIRST_FUNCTION_DATA; index < MODULE_WORDS; index++) {
        table->function_data = object_bytes_at(object, target_of(module, index));
        if (cursor_left(&table->function_data) > 0 && go_table_has_sound_calls(table))
            return read_text_parts(module, index + 1, table, arena);
    }
    return false;
}

ALWAYS_INLINE bool starts_with_slices(struct cursor words, uint64_t word_size)
{
    for (uint64_t i = 0; i < SLICE_COUNT; i++) {
        uint64_t length = cursor_peek(words, (3 * i + 2) * word_size, (unsigned)word_size);
        if (length == 0 ||
            length != cursor_peek(words, (3 * i + 3) * word_size, (unsigned)word_size))
            return false;
    }
    /* A run of equal words passes the test above, but the first two slices differ in length. */
    return cursor_peek(words, 2 * word_size, (unsigned)word_size) !=
           cursor_peek(words, 5 * word_size, (unsigned)word_size);
}

/* Small sections come first, as a large one is likely to be constants that need relocating. */
static keyed_vec list_data_sections(const struct layout *layout)
{
    keyed_vec sections = {0};
    for (size_t i = 0; i < layout->section_count; i++)
        if (may_hold_module(&layout->sections[i]))
            VEC_PUSH(&sections) = (struct keyed){layout->sections[i].size, i};
    sort_keyed(sections.items, sections.count);
    return sections;
}

bool object_find_go_table(struct object *object, struct go_table *table, struct arena *arena)
{
    struct go_module module = {object,
                               .word_size = object->layout.address_mask == UINT32_MAX ? 4 : 8};
    keyed_vec sections = list_data_sections(&object->layout);
    size_t budget = object->image.size, tries = 0;
    bool is_found = false;
    for (size_t i = 0; i < sections.count && !is_found; i++) {
        module.position.section = &object->layout.sections[sections.items[i].value];
        struct cursor words = bytes_of(object, module.position.section);
        if (cursor_left(&words) > budget)
            continue;
        budget -= cursor_left(&words);
        for (module.position.offset = 0;
             cursor_left(&words) > 0 && tries < MODULES_TRIED && !is_found;
             module.position.offset += module.word_size) {
            if (starts_with_slices(words, module.word_size)) {
                tries++;
                is_found = read_module(&module, table, arena);
            }
            cursor_skip(&words, module.word_size);
        }
    }
    VEC_FREE(&sections);
    return is_found;
}

struct go_symbols {
    struct symbol_table table;
    struct go_table go;
    struct arena arena;
};

static void scan_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    const struct go_table *go = &((const struct go_symbols *)table)->go;
    for (uint32_t i = 0; i < go->function_count; i++) {
        uint32_t offset = go_function_offset(go, i), end = go_function_offset(go, i + 1);
        uint64_t address = go_table_address(go, offset);
        if (end <= offset || (scan.filter && (address > scan.filter->high ||
                                              address + (end - offset) < scan.filter->low)))
            continue;
        struct section_offset start = layout_next_position(&table->binary->layout, address, NULL);
        struct symbol symbol = {go_function_name(go, i), .section = start.section,
                                .value = start.offset, .size = end - offset,
                                .kind = SYMBOL_FUNCTION};
        if (symbol.name && symbol.section)
            scan.visit(scan.context, &symbol);
    }
}

static void close_symbols(struct symbol_table *table)
{
    arena_free(&((struct go_symbols *)table)->arena);
    free(table);
}

struct symbol_table *object_open_go_symbols(struct object *object)
{
    static const struct symbol_table_methods methods = {.scan = scan_symbols,
                                                        .close = close_symbols};
    if (!object_has_go_code(object, false))
        return NULL;
    struct go_symbols *symbols = memory_zeroed(1, sizeof *symbols);
    if (!object_find_go_table(object, &symbols->go, &symbols->arena)) {
        close_symbols(&symbols->table);
        return NULL;
    }
    symbols->table = (struct symbol_table){&methods, object, object, symbols->go.function_count,
                                           .is_in_place = true};
    return &symbols->table;
}

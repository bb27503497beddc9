/* A WebAssembly module's functions, named by its name section or else by its exports. Each also
 * gets a marker, "wasm-function[N]", as traces call it. */
#include "base/arena.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/vec.h"
#include "format/object.h"
#include "format/symbol.h"
#include "format/wasm/wasm.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct wasm_function {
    uint32_t offset, size; /* of its body in the code section, which is where its DWARF starts */
    uint32_t prefix_size;  /* of the number before that, which gives its size */
    const char *name, *marker; /* Either may be NULL. */
};

struct wasm_symbols {
    struct symbol_table table;
    const struct section *code;
    VEC(struct wasm_function) functions;
    struct arena arena;
};

static void list_functions(struct wasm_symbols *symbols, struct cursor code)
{
    code.start = code.at;
    uint64_t count = cursor_uleb(&code);
    while (symbols->functions.count < count) {
        uint64_t start = cursor_offset(&code);
        struct cursor body = cursor_block(&code);
        if (cursor_left(&body) == 0) {
            damage_report(&symbols->table.source->damage, "CODE", cursor_offset(&body),
                          "bad function");
            return;
        }
        VEC_PUSH(&symbols->functions) =
            (struct wasm_function){.offset = (uint32_t)cursor_offset(&body),
                                   .size = (uint32_t)cursor_left(&body),
                                   .prefix_size = (uint32_t)(cursor_offset(&body) - start)};
    }
}

static void give_name(struct wasm_symbols *symbols, uint64_t number, struct cursor name)
{
    const struct wasm_file *file = symbols->table.binary->state;
    uint64_t index = number - file->imported_function_count;
    if (index < symbols->functions.count && !symbols->functions.items[index].name &&
        cursor_left(&name) > 0)
        symbols->functions.items[index].name =
            arena_copy_text(&symbols->arena, name.at, cursor_left(&name));
}

static void read_names(struct wasm_symbols *symbols, struct cursor section)
{
    enum { FUNCTION_NAMES = 1 };
    while (cursor_left(&section) > 0) {
        uint8_t id = cursor_u8(&section);
        struct cursor names = cursor_block(&section);
        cursor_uleb(&names); /* their count */
        while (id == FUNCTION_NAMES && cursor_left(&names) > 0) {
            uint64_t number = cursor_uleb(&names);
            give_name(symbols, number, cursor_block(&names));
        }
    }
}

static void read_exports(struct wasm_symbols *symbols, struct cursor exports)
{
    cursor_uleb(&exports); /* their count */
    while (cursor_left(&exports) > 0) {
        struct cursor name = cursor_block(&exports);
        uint8_t kind = cursor_u8(&exports);
        uint64_t number = cursor_uleb(&exports);
        if (kind == WASM_FUNCTION && !exports.failed)
            give_name(symbols, number, name);
    }
}

static void scan_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    const struct wasm_symbols *symbols = (const struct wasm_symbols *)table;
    for (size_t i = 0; i < symbols->functions.count; i++) {
        const struct wasm_function *function = &symbols->functions.items[i];
        struct symbol symbol = {function->name, .section = symbols->code, .value = function->offset,
                                .size = function->size, .kind = SYMBOL_FUNCTION};
        struct symbol prefix = symbol;
        prefix.size = function->prefix_size;
        prefix.value -= prefix.size;
        prefix.is_hidden_version = true;
        if (symbol.name) {
            scan.visit(scan.context, &prefix);
            scan.visit(scan.context, &symbol);
        }
        symbol.name = function->marker;
        symbol.kind = SYMBOL_MARKER;
        if (symbol.name)
            scan.visit(scan.context, &symbol);
    }
}

static void close_symbols(struct symbol_table *table)
{
    struct wasm_symbols *symbols = (struct wasm_symbols *)table;
    VEC_FREE(&symbols->functions);
    arena_free(&symbols->arena);
    free(symbols);
}

/* A debug file's names are for the binary's functions, as it need not have any code itself. The
 * table does not count as full, so that no function is credited with its nameless neighbour. */
struct symbol_table *wasm_open_symbols(struct object *source, struct object *binary,
                                       enum symbol_table_kind kind)
{
    static const struct symbol_table_methods methods = {.scan = scan_symbols,
                                                        .close = close_symbols};
    if (kind != SYMBOLS_MAIN || binary->format != source->format || binary->code_origin == 0)
        return NULL;
    const struct wasm_file *own = source->state, *file = binary->state;
    struct wasm_symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->table = (struct symbol_table){&methods, source, binary, .is_in_place = true};
    symbols->code = layout_next_position(&binary->layout, binary->code_origin, NULL).section;
    list_functions(symbols, file->code);
    read_names(symbols, own->names);
    read_exports(symbols, own->exports);
    for (size_t i = 0; i < symbols->functions.count && source == binary; i++)
        symbols->functions.items[i].marker =
            arena_printf(&symbols->arena, "wasm-function[%zu]", file->imported_function_count + i);
    symbols->table.count = 3 * symbols->functions.count;
    return &symbols->table;
}

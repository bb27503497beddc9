/* WebAssembly modules: their sections, their functions' names, and their link to a file with their
 * DWARF. A module's addresses are offsets in its file, as engines print them. */
#include "base/arena.h"
#include "base/cursor.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/vec.h"
#include "format/format.h"
#include "format/object.h"
#include "format/stored.h"
#include "format/symbol.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SECTION_CUSTOM,
    SECTION_IMPORT = 2,
    SECTION_MEMORY = 5,
    SECTION_EXPORT = 7,
    SECTION_CODE = 10
};
enum { PAGE_BITS = 16, LONGEST_SECTION_NAME = 64 };

/* Variables are in a memory of their own, which we put above any offset in a module. */
#define MEMORY_ADDRESS UINT64_C(0x80000000)

/* What an import or an export is. */
enum { WASM_FUNCTION, WASM_TABLE, WASM_MEMORY, WASM_GLOBAL, WASM_TAG };

/* A section that is absent is an empty cursor. Offsets count from the start of the file. */
struct wasm_file {
    struct stored_file stored;
    struct cursor code, exports, names;
    uint32_t imported_function_count; /* They come first in the numbering. */
};

static bool has_magic(struct cursor start)
{
    return CURSOR_MATCH(&start, "\0asm\1\0\0\0");
}

/* Returns the minimum size, in pages or entries. */
static uint64_t take_limits(struct cursor *cursor)
{
    enum { HAS_MAXIMUM = 1, HAS_PAGE_SIZE = 8 };
    uint8_t flags = cursor_u8(cursor);
    uint64_t minimum = cursor_uleb(cursor);
    if (flags & HAS_MAXIMUM)
        cursor_uleb(cursor);
    if (flags & HAS_PAGE_SIZE)
        cursor_uleb(cursor);
    return minimum;
}

static void skip_value_type(struct cursor *cursor)
{
    enum { NULLABLE_REFERENCE = 0x63, REFERENCE = 0x64 };
    uint8_t type = cursor_u8(cursor);
    if (type == NULLABLE_REFERENCE || type == REFERENCE)
        cursor_sleb(cursor);
}

static bool read_imports(struct wasm_file *file, struct cursor imports, uint64_t *page_count)
{
    for (uint64_t left = cursor_uleb(&imports); left > 0 && !imports.failed; left--) {
        cursor_block(&imports); /* the module's name */
        cursor_block(&imports); /* the item's */
        uint8_t kind = cursor_u8(&imports);
        file->imported_function_count += kind == WASM_FUNCTION;
        if (kind == WASM_TABLE || kind == WASM_GLOBAL)
            skip_value_type(&imports);
        if (kind == WASM_GLOBAL || kind == WASM_TAG)
            cursor_u8(&imports);
        if (kind == WASM_FUNCTION || kind == WASM_TAG)
            cursor_uleb(&imports);
        else if (kind == WASM_MEMORY)
            *page_count = take_limits(&imports);
        else if (kind == WASM_TABLE)
            take_limits(&imports);
        else if (kind != WASM_GLOBAL)
            cursor_fail(&imports);
    }
    return !imports.failed;
}

/* The tool conventions put a length before the ID, but Sentry's tools write just its 16 bytes. */
static struct cursor find_build_id(struct cursor contents)
{
    enum { UUID_SIZE = 16 };
    return cursor_left(&contents) == UUID_SIZE ? contents : cursor_block(&contents);
}

static void add_custom_section(struct object *object, struct cursor contents)
{
    struct wasm_file *file = object->state;
    struct cursor stored = cursor_block(&contents);
    if (contents.failed || cursor_left(&stored) > LONGEST_SECTION_NAME ||
        cursor_left(&contents) == 0)
        return;
    const char *name = arena_copy_text(&object->arena, stored.at, cursor_left(&stored));
    stored_file_add_section(&file->stored, (struct section){name, .size = cursor_left(&contents)},
                            contents);
    if (strcmp(name, "name") == 0) {
        file->names = contents;
    } else if (strcmp(name, "build_id") == 0) {
        struct cursor id = find_build_id(contents);
        object->layout.build_id_size = cursor_left(&id);
        object->layout.build_id = cursor_left(&id) > 0 ? id.at : NULL;
    }
}

static void add_code(struct object *object)
{
    struct wasm_file *file = object->state;
    uint64_t start = cursor_offset(&file->code), size = cursor_left(&file->code);
    object->code_origin = start;
    stored_file_add_section(
        &file->stored, (struct section){"CODE", start, size, .is_allocated = true, .is_code = true},
        file->code);
    VEC_PUSH(&file->stored.segments) =
        (struct segment){start, size, 1, start, size, .has_offset = true, .is_code = true};
}

static void add_memory(struct wasm_file *file, uint64_t page_count)
{
    uint64_t size = MIN(page_count, (MEMORY_ADDRESS >> PAGE_BITS) - 1) << PAGE_BITS;
    stored_file_add_section(&file->stored,
                            (struct section){"DATA", MEMORY_ADDRESS, size, .is_allocated = true,
                                             .is_writable = true, .is_own_memory = true},
                            cursor_make(NULL, 0, 0, false));
}

/* A file that is cut short keeps its complete sections, provided the code section is one of
 * them. */
static bool read_sections(struct object *object)
{
    enum { HEADER_SIZE = 8 };
    struct wasm_file *file = object->state;
    struct cursor rest = image_cursor(&object->image);
    file->code = file->exports = file->names = cursor_take(&rest, 0);
    cursor_skip(&rest, HEADER_SIZE);
    uint64_t page_count = 0, offset = 0;
    while (cursor_left(&rest) > 0) {
        offset = cursor_offset(&rest);
        uint8_t id = cursor_u8(&rest);
        struct cursor contents = cursor_block(&rest);
        if (id == SECTION_CUSTOM)
            add_custom_section(object, contents);
        else if (id == SECTION_IMPORT && !read_imports(file, contents, &page_count))
            return false;
        else if (id == SECTION_MEMORY && cursor_uleb(&contents) > 0)
            page_count = take_limits(&contents);
        else if (id == SECTION_EXPORT)
            file->exports = contents;
        else if (id == SECTION_CODE && cursor_offset(&rest) < MEMORY_ADDRESS)
            file->code = contents;
    }
    bool has_code = cursor_left(&file->code) > 0;
    if (has_code)
        add_code(object);
    if (has_code && rest.failed)
        damage_report(&object->damage, "the module", offset, "a section is cut short");
    add_memory(file, page_count);
    return has_code || !rest.failed;
}

static enum open_result open_wasm(struct object *object, const struct object_choice *choice,
                                  struct error *error)
{
    stored_file_create(object, sizeof(struct wasm_file));
    if (choice->target && strcmp(choice->target, "wasm") != 0)
        return OPEN_OTHER_FORMAT;
    object->layout = (struct layout){
        .address_mask = UINT32_MAX, .has_fixed_address = true, .has_load_base = true};
    object->dwarf_is_readable = true;
    if (!read_sections(object)) {
        error_set(error, PROBLEM_BAD_HEADERS, .subject = object->path, .detail = "WebAssembly");
        return OPEN_FAILED;
    }
    stored_file_finish(object);
    return OPEN_DONE;
}

/* Of an absolute URL, only the path can help to find a file here. */
static void describe_debug_link(struct object *object, struct debug_link *link)
{
    struct cursor section = object_read_section(object, "external_debug_info");
    struct cursor url = cursor_block(&section);
    char *name = arena_copy_text(&object->arena, url.at, MIN(cursor_left(&url), PATH_MAX));
    name[strcspn(name, "?#")] = '\0';
    char *host = strstr(name, "://");
    if (host)
        name = strchrnul(host + strlen("://"), '/');
    link->kind = LINK_BY_URL;
    link->name = *name ? name : NULL;
}

/* A function is named by the name section, or else by an export. It also gets a marker symbol,
 * "wasm-function[N]", as traces call it. */
struct wasm_function {
    uint32_t offset, size; /* of its body in the code section, which is where its DWARF starts */
    uint32_t prefix_size;  /* of the LEB128 size that precedes the body */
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
        /* The size before the body belongs to the function too. It gets a symbol of its own, which
         * is hidden so that a search by name finds the body. */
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

/* A debug file need not have any code, so its names are given to the binary's functions. The table
 * is not marked `is_full`, so that a nameless function does not get its neighbour's name. */
static struct symbol_table *open_symbols(struct object *source, struct object *binary,
                                         enum symbol_table_kind kind)
{
    static const struct symbol_table_methods methods = {.scan = scan_symbols,
                                                        .close = close_symbols};
    if (kind != SYMBOLS_MAIN || binary->format != source->format || binary->code_origin == 0)
        return NULL;
    const struct wasm_file *source_file = source->state, *file = binary->state;
    struct wasm_symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->table = (struct symbol_table){&methods, source, binary, .is_in_place = true};
    symbols->code = layout_next_position(&binary->layout, binary->code_origin, NULL).section;
    list_functions(symbols, file->code);
    read_names(symbols, source_file->names);
    read_exports(symbols, source_file->exports);
    for (size_t i = 0; i < symbols->functions.count && source == binary; i++)
        symbols->functions.items[i].marker =
            arena_printf(&symbols->arena, "wasm-function[%zu]", file->imported_function_count + i);
    symbols->table.count = 3 * symbols->functions.count;
    return &symbols->table;
}

const struct format wasm_format = {
    STORED_FILE_METHODS,
    .has_magic = has_magic,
    .open = open_wasm,
    .describe_debug_link = describe_debug_link,
    .open_symbols = open_symbols,
};

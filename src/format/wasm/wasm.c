/* WebAssembly modules: their sections, and their link to a file with their DWARF. */
#include "format/wasm/wasm.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/vec.h"
#include "format/format.h"

#include <limits.h>
#include <stdbool.h>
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

static bool has_magic(struct cursor start)
{
    return CURSOR_MATCH(&start, "\0asm\1\0\0\0");
}

/* Returns the least size, in pages or entries. */
static uint64_t take_limits(struct cursor *cursor)
{
    enum { HAS_MOST = 1, HAS_PAGE_SIZE = 8 };
    uint8_t flags = cursor_u8(cursor);
    uint64_t least = cursor_uleb(cursor);
    if (flags & HAS_MOST)
        cursor_uleb(cursor);
    if (flags & HAS_PAGE_SIZE)
        cursor_uleb(cursor);
    return least;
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
        struct cursor id = cursor_block(&contents);
        object->layout.build_id_size = cursor_left(&id);
        object->layout.build_id = cursor_left(&id) > 0 ? id.at : NULL;
    }
}

static void add_code(struct object *object)
{
    struct wasm_file *file = object->state;
    uint64_t start = object->code_origin = cursor_offset(&file->code),
             size = cursor_left(&file->code);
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

/* A file that is cut short keeps its whole sections, if its code is among them. */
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

const struct format wasm_format = {
    STORED_FILE_METHODS,
    .has_magic = has_magic,
    .open = open_wasm,
    .describe_debug_link = describe_debug_link,
    .open_symbols = wasm_open_symbols,
};

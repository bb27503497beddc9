#include "format/macho/symbols.h"

#include "base/arena.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/format.h"
#include "format/macho/headers.h"
#include "format/object.h"
#include "format/symbol.h"

#include <libiberty.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { N_STAB = 0xe0, N_TYPE = 0x0e, N_EXT = 0x01, N_UNDF = 0x0, N_SECT = 0xe };
enum { N_GSYM = 0x20, N_FUN = 0x24, N_STSYM = 0x26, N_LCSYM = 0x28, N_OSO = 0x66 };

#define NO_SYMBOL UINT64_MAX

struct macho_symbol {
    uint32_t name_offset;
    uint8_t type, section_number;
    uint64_t value;
};

/* Returns false at the table's end. */
ALWAYS_INLINE bool take_symbol(const struct macho_file *file, struct cursor *table,
                               struct macho_symbol *symbol)
{
    symbol->name_offset = cursor_u32(table);
    symbol->type = cursor_u8(table);
    symbol->section_number = cursor_u8(table);
    cursor_u16(table); /* flags */
    symbol->value = cursor_uint(table, file->header.is_64_bit ? 8 : 4);
    return !table->failed;
}

static const char *stored_name(struct cursor names, const struct macho_symbol *symbol)
{
    return symbol->name_offset != 0 && symbol->name_offset < cursor_left(&names)
               ? (const char *)names.at + symbol->name_offset
               : "";
}

/* Names in the source, in DWARF and in crash reports lack the leading underscore. */
static const char *without_underscore(const char *name)
{
    return name + (*name == '_');
}

static bool is_defined(const struct macho_symbol *symbol)
{
    return (symbol->type & (N_STAB | N_TYPE)) == N_SECT;
}

struct macho_symbols {
    struct symbol_table table;
    struct cursor names;
    /* Mach-O stores no sizes, so a symbol extends to the next symbol or function. This has that
     * distance for each symbol, or 0 for the last. */
    VEC(uint32_t) distances;
    bool has_function_starts;
};

/* An assembler's local labels start with L or l, while a compiler's names start with an
 * underscore. A label may lie inside a function, so it neither names code nor ends a symbol. */
static bool is_label(const struct macho_symbols *symbols, const struct macho_symbol *symbol)
{
    return symbols->table.source->layout.is_relocatable && !(symbol->type & N_EXT) &&
           TOLOWER(*stored_name(symbols->names, symbol)) == 'l';
}

/* Returns the addresses of symbols and functions, sorted. The value is a symbol's index, or
 * NO_SYMBOL for an entry of LC_FUNCTION_STARTS, which follows any symbols at its address. */
static keyed_vec list_starts(struct macho_symbols *symbols, bool *has_locals)
{
    const struct object *source = symbols->table.source;
    const struct macho_file *file = source->state;
    keyed_vec starts = {0};
    struct macho_symbol symbol;
    for (struct cursor table = file->symbols; take_symbol(file, &table, &symbol);) {
        if (is_defined(&symbol) && !is_label(symbols, &symbol))
            VEC_PUSH(&starts) = (struct keyed){symbol.value, symbols->distances.count};
        VEC_PUSH(&symbols->distances) = 0;
        *has_locals |= is_defined(&symbol) && !(symbol.type & N_EXT);
        symbols->table.count += !(symbol.type & N_STAB);
    }
    struct cursor steps = file->function_starts;
    for (uint64_t address = source->layout.load_base, step; (step = cursor_uleb(&steps));) {
        address += step;
        VEC_PUSH(&starts) =
            (struct keyed){address & ~(uint64_t)source->machine->mode_bit, NO_SYMBOL};
        symbols->has_function_starts = true;
    }
    sort_keyed(starts.items, starts.count);
    return starts;
}

static void measure_symbols(struct macho_symbols *symbols)
{
    const struct macho_file *file = symbols->table.source->state;
    bool has_locals = false, names_all_functions = true;
    keyed_vec starts = list_starts(symbols, &has_locals);
    for (size_t first = 0, next = 0; first < starts.count; first = next) {
        while (next < starts.count && starts.items[next].key == starts.items[first].key)
            next++;
        uint64_t distance =
            next < starts.count ? starts.items[next].key - starts.items[first].key : 0;
        names_all_functions &= starts.items[first].value != NO_SYMBOL;
        for (size_t i = first; i < next && starts.items[i].value != NO_SYMBOL; i++)
            symbols->distances.items[starts.items[i].value] = (uint32_t)MIN(distance, UINT32_MAX);
    }
    VEC_FREE(&starts);
    bool is_linked = file->header.file_type != MACHO_OBJECT && file->header.file_type != MACHO_DSYM;
    symbols->table.is_full =
        symbols->has_function_starts ? names_all_functions : has_locals || !is_linked;
}

static uint64_t symbol_size(const struct macho_symbols *symbols, const struct section *section,
                            uint64_t offset, uint32_t distance)
{
    if (!symbols->table.is_full && !(section->is_code && symbols->has_function_starts))
        return 0;
    return distance != 0 ? MIN(distance, section->size - offset) : section->size - offset;
}

static void scan_symbols(const struct symbol_table *table, struct symbol_scan scan)
{
    const struct macho_symbols *symbols = (const struct macho_symbols *)table;
    const struct macho_file *file = table->source->state;
    const struct layout *layout = &table->source->layout;
    const struct section *sections[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < MIN(layout->section_count, UINT8_MAX); i++)
        sections[i + 1] = symbol_table_section(table, &layout->sections[i]);

    struct macho_symbol stored;
    const uint32_t *distance = symbols->distances.items;
    for (struct cursor entries = file->symbols; take_symbol(file, &entries, &stored); distance++) {
        const struct symbol_filter *filter = scan.filter;
        if (stored.type & N_STAB ||
            (filter && (stored.value > filter->high ||
                        (*distance != 0 && stored.value + *distance < filter->low))))
            continue;
        struct symbol symbol = {without_underscore(stored_name(symbols->names, &stored)),
                                .kind = SYMBOL_UNDEFINED, .is_superseded = table->is_superseded};
        const struct section *section =
            is_defined(&stored) ? sections[stored.section_number] : NULL;
        if (section && stored.value - section->address < section->size) {
            symbol.section = section;
            symbol.value = stored.value - section->address;
            symbol.size = symbol_size(symbols, section, symbol.value, *distance);
            symbol.kind = section->is_code ? SYMBOL_FUNCTION : SYMBOL_DATA;
        } else if ((stored.type & N_TYPE) != N_UNDF) {
            symbol.value = stored.value;
            symbol.kind = SYMBOL_LABEL;
        }
        if (is_label(symbols, &stored)) {
            symbol.kind = SYMBOL_MARKER;
            symbol.size = 0;
        }
        scan.visit(scan.context, &symbol);
    }
}

static void close_symbols(struct symbol_table *table)
{
    VEC_FREE(&((struct macho_symbols *)table)->distances);
    free(table);
}

struct symbol_table *macho_open_symbols(struct object *source, struct object *binary,
                                        enum symbol_table_kind kind)
{
    static const struct symbol_table_methods methods = {.scan = scan_symbols,
                                                        .close = close_symbols};
    const struct macho_file *file = source->state;
    if (kind != SYMBOLS_MAIN)
        return NULL;
    if (file->symbols.failed || file->names.failed)
        damage_report(&source->damage, "the symbol table", 0, "it lies beyond the end of the file");
    struct macho_symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->table = (struct symbol_table){&methods, source, binary, .is_in_place = true};
    symbols->names = cursor_whole_strings(file->names);
    measure_symbols(symbols);
    return &symbols->table;
}

/* Splits "ARCHIVE(MEMBER)". */
static struct debug_map_file describe_map_file(const char *name, uint64_t modified,
                                               struct arena *arena)
{
    char *path = arena_copy_text(arena, name, strnlen(name, PATH_MAX));
    char *member = ends_with(path, ")") ? strchr(lbasename(path), '(') : NULL;
    if (member) {
        *member++ = '\0';
        member[strlen(member) - 1] = '\0';
    }
    return (struct debug_map_file){path, member, (int64_t)modified};
}

/* Searching a hash_index always inserts, so a missing name is entered with this number. */
#define NO_ENTRY UINT32_MAX

struct global_search {
    const struct debug_map *map;
    const char *name;
};

static bool is_sought_global(const void *context, uint32_t number)
{
    const struct global_search *search = context;
    return number != NO_ENTRY &&
           strcmp(search->map->entries.items[number - 1].name, search->name) == 0;
}

/* An N_GSYM stab has no address, so this takes it from the symbol of the same name. */
static void find_globals(struct object *object, struct debug_map *map)
{
    const struct macho_file *file = object->state;
    struct cursor names = cursor_whole_strings(file->names);
    struct hash_index globals = {0};
    struct global_search search = {map, NULL};
    for (uint32_t i = 0; i < map->entries.count; i++) {
        search.name = map->entries.items[i].name;
        if (map->entries.items[i].address == 0)
            hash_index_intern(&globals, search.name, strnlen(search.name, PATH_MAX),
                              is_sought_global, &search, i + 1);
    }
    struct macho_symbol symbol;
    for (struct cursor table = file->symbols;
         globals.count > 0 && take_symbol(file, &table, &symbol);) {
        const struct section *section =
            is_defined(&symbol) ? object_code_section(object, symbol.value) : NULL;
        if (!section || section->is_code)
            continue;
        search.name = without_underscore(stored_name(names, &symbol));
        uint32_t number = hash_index_intern(&globals, search.name, strnlen(search.name, PATH_MAX),
                                            is_sought_global, &search, NO_ENTRY);
        if (number != NO_ENTRY)
            map->entries.items[number - 1].address = symbol.value;
    }
    hash_index_free(&globals);
}

void macho_read_debug_map(struct object *object, struct debug_map *map)
{
    const struct macho_file *file = object->state;
    struct cursor names = cursor_whole_strings(file->names);
    uint64_t room = reread_limit(object->image.size);
    struct macho_symbol symbol;
    for (struct cursor table = file->symbols; take_symbol(file, &table, &symbol);) {
        const char *name = stored_name(names, &symbol);
        if (symbol.type == N_OSO && room > PATH_MAX) {
            VEC_PUSH(&map->files) = describe_map_file(name, symbol.value, &object->arena);
            room -= strnlen(name, PATH_MAX);
        } else if (symbol.type == N_FUN && !*name && map->entries.count > 0) {
            VEC_LAST(&map->entries).size = symbol.value;
        } else if (map->files.count > 0 && (symbol.type == N_FUN || symbol.type == N_GSYM ||
                                            symbol.type == N_STSYM || symbol.type == N_LCSYM)) {
            VEC_PUSH(&map->entries) = (struct debug_map_entry){
                without_underscore(name), symbol.value, .file = (uint32_t)map->files.count - 1};
        }
    }
    find_globals(object, map);
}

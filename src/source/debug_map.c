/* Answers for a Mach-O file without a dSYM, from the DWARF that is still in its object files. The
 * linker places each function and variable separately, so a position is translated to the same
 * offset from the same symbol in the object file. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/checksum.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/sort.h"
#include "base/span_map.h"
#include "base/valid_length.h"
#include "base/vec.h"
#include "changes/stamps.h"
#include "debug_files/debug_files.h"
#include "format/object.h"
#include "format/symbol.h"
#include "search/file_search.h"
#include "source/debug_info.h"
#include "source/dwarf/source.h"
#include "source/row_set.h"
#include "source/source.h"
#include "symbols/symbols.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

/* Each open object file can take one of the 65,530 mappings that Linux allows a process by default.
 */
enum { OPEN_OBJECT_LIMIT = 16384 };

struct linked_file {
    bool is_sought;
    struct absence absence;
    struct object *object; /* NULL if it is missing; the rest is set only with it */
    uint32_t watch_number;
    struct debug_info info;
    struct source *dwarf;
};

/* Where an entry of the map lies in its object file. */
struct origin {
    bool is_sought;
    struct section_offset start; /* its section is NULL if unknown */
    uint64_t size;
};

/* One mapping: an object file, or an archive that all its members share. */
struct mapped_file {
    uint64_t key;
    uint32_t watch_number;
    bool has_warned;
};

/* The DWARF source that returned a path. No other knows that path's checksum. */
struct path_owner {
    uint64_t key;
    struct source *dwarf;
};

struct debug_map_source {
    struct source source;
    struct debug_info *info;
    struct debug_map map;
    struct span_map entries; /* by address */
    struct linked_file *files;
    struct origin *origins; /* These two are parallel to the map's arrays. */
    struct split_origin search;
    size_t open_count;
    struct table mapped_files; /* keyed by the start of the mapping */
    struct table path_owners;  /* keyed by the pointer to a source's path */
    struct answer inner;
    struct arena arena;
};

/* What the map says of one object file, and how a candidate compares with that. */
struct file_check {
    const struct object *binary;
    const char *name; /* of a symbol that the linker took from the object file */
    keyed_vec sizes;  /* of its functions, sorted by a hash of the name; may be empty */
    bool has_name, has_other_size;
    address_vec starts;     /* of the candidate's symbols, as flat addresses */
    address_vec early_ends; /* of the functions that were linked shorter than their symbols */
};

static uint64_t hash_name(const char *name)
{
    return checksum_crc64(name, strnlen(name, PATH_MAX));
}

static void compare_symbol(void *context, const struct symbol *symbol)
{
    struct file_check *check = context;
    if (!symbol->section)
        return;
    check->has_name |= strcmp(symbol->name, check->name) == 0;
    const struct keyed *sizes = check->sizes.items;
    uint64_t hash = hash_name(symbol->name);
    size_t passed = count_records_up_to(sizes, check->sizes.count, sizeof *sizes, hash);
    VEC_PUSH(&check->starts) = symbol_flat_address(symbol);
    if (symbol->kind == SYMBOL_MARKER || passed == 0 || sizes[passed - 1].key != hash)
        return;
    uint64_t linked_size = sizes[passed - 1].value;
    check->has_other_size |= linked_size > symbol->size;
    if (linked_size < symbol->size)
        VEC_PUSH(&check->early_ends) = symbol_flat_address(symbol) + linked_size;
}

/* True if each function that was linked shorter than its symbol ends at another symbol. A symbol's
 * size includes code after local labels, but lld ends the function at one. */
static bool early_ends_are_labels(struct file_check *check)
{
    VEC_SORT(&check->starts, true);
    for (size_t i = 0; i < check->early_ends.count; i++) {
        uint64_t end = check->early_ends.items[i];
        size_t passed = count_up_to(check->starts.items, check->starts.count, end);
        if (passed == 0 || check->starts.items[passed - 1] != end)
            return false;
    }
    return true;
}

static struct objection check_file(void *context, struct object *candidate)
{
    struct file_check check = *(struct file_check *)context;
    if (candidate->format != check.binary->format || candidate->machine != check.binary->machine ||
        !candidate->layout.is_relocatable || !object_has_section(candidate, ".debug_info"))
        return (struct objection){.text = "it is no object file with DWARF for this machine"};

    struct symbol_table *table = object_open_symbols(candidate, candidate, SYMBOLS_MAIN);
    table->methods->scan(table, (struct symbol_scan){compare_symbol, &check, NULL});
    symbol_table_close(table);
    check.has_other_size |= !early_ends_are_labels(&check);
    VEC_FREE(&check.starts);
    VEC_FREE(&check.early_ends);
    if (!check.has_name)
        return of_other_build("it lacks a symbol that was linked");
    return check.has_other_size
               ? of_other_build("a function's size has changed since it was linked")
               : (struct objection){0};
}

/* Collects what the map says of the entry's object file. A reproducible link records no times, so
 * then the functions' sizes are collected too: only they can reveal a recompiled file. */
static struct file_check describe_file(const struct debug_map_source *source,
                                       const struct debug_map_entry *entry)
{
    const struct debug_map *map = &source->map;
    uint32_t file = entry->file;
    while (entry > map->entries.items && entry[-1].file == file)
        entry--;
    struct file_check check = {source->info->object, .name = entry->name};
    const struct debug_map_entry *end = map->entries.items + map->entries.count;
    for (; map->files.items[file].modified == 0 && entry < end && entry->file == file; entry++)
        if (entry->size != 0)
            VEC_PUSH(&check.sizes) = (struct keyed){hash_name(entry->name), entry->size};
    sort_keyed(check.sizes.items, check.sizes.count);
    return check;
}

/* True if the object is at least a second newer than the binary: copying a build leaves its files'
 * times close together, in any order. A member of a reproducible archive has no time, so the
 * archive's time is used. */
static bool is_newer(const struct object *object, const struct object *binary)
{
    struct timespec linked = binary->image.status.st_mtim, made = object->image.status.st_mtim;
    if (object->archive && object->modified != 0)
        made = (struct timespec){.tv_sec = (time_t)object->modified};
    return made.tv_sec > linked.tv_sec &&
           (made.tv_sec - 1 > linked.tv_sec || made.tv_nsec >= linked.tv_nsec);
}

/* Watches the object file for changes, and returns its number for stamps_note_use. If the map has
 * no time for the object, warns when it is newer than the binary, the only sign of a change that
 * keeps every function's size. */
static uint32_t note_object(struct debug_map_source *source, const struct object *object,
                            const struct debug_map_file *listed)
{
    const struct debug_info *info = source->info;
    struct mapped_file *mapped = table_intern(&source->mapped_files, (uintptr_t)object->image.data,
                                              &source->arena, sizeof *mapped);
    if (mapped->watch_number == 0)
        mapped->watch_number = stamps_add_split(info->stamps, object);
    if (listed->modified == 0 && !mapped->has_warned && is_newer(object, info->object) &&
        source->search.warning_count < STALE_FILE_WARNING_LIMIT) {
        mapped->has_warned = true;
        source->search.warning_count++;
        log_warning(&info->settings->log, PROBLEM_OBJECT_NEWER, .subject = object->path,
                    .other = info->object->path);
    }
    return mapped->watch_number;
}

/* Opens the entry's object file on first use. */
static struct linked_file *open_file_of(struct debug_map_source *source,
                                        const struct debug_map_entry *entry)
{
    struct linked_file *file = &source->files[entry->file];
    if (file->is_sought)
        return file;
    file->is_sought = true;
    const struct debug_map_file *listed = &source->map.files.items[entry->file];
    struct debug_info *info = source->info;
    const char *name = listed->member
                           ? arena_printf(&source->arena, "%s(%s)", listed->path, listed->member)
                           : listed->path;
    file->absence =
        (struct absence){{REASON_OBJECT_FILE_ABSENT, .file_name = name}, &source->arena};
    struct file_check check = describe_file(source, entry);
    if (source->open_count < OPEN_OBJECT_LIMIT)
        file->object = split_files_find_object(&source->search, listed, info->object->architecture,
                                               check_file, &check, &file->absence);
    VEC_FREE(&check.sizes);
    if (file->object) {
        source->open_count++;
        file->watch_number = note_object(source, file->object, listed);
        debug_info_open(&file->info, file->object, info->context, info->stamps);
        file->dwarf = dwarf_source_create(&file->info);
    }
    return file;
}

static uint64_t room_in_section(const struct debug_map_source *source,
                                const struct debug_map_entry *entry)
{
    const struct section *section = object_code_section(source->info->object, entry->address);
    return section ? section->address + section->size - entry->address : 0;
}

/* Returns how many bytes from the symbol on were linked in one piece. The map leaves out the code
 * after a local label. That code is assumed to follow unmoved if it fills the gap up to the next
 * entry. */
static uint64_t linked_size(const struct debug_map_source *source,
                            const struct debug_map_entry *entry, const struct symbol *symbol)
{
    enum { PADDING_LIMIT = 16 };
    uint64_t room = room_in_section(source, entry);
    valid_length_stop_in_map(&room, entry->address, &source->entries);
    if (entry->size == 0 || (entry->size < symbol->size && room - symbol->size < PADDING_LIMIT))
        return symbol->size;
    return MIN(entry->size, symbol->section->size - symbol->value);
}

static const struct origin *origin_of(struct debug_map_source *source, uint32_t index)
{
    struct origin *origin = &source->origins[index];
    const struct debug_map_entry *entry = &source->map.entries.items[index];
    struct linked_file *file = open_file_of(source, entry);
    struct symbol_choice choice;
    if (!origin->is_sought && file->object &&
        symbols_choose(file->info.symbols, &(struct symbol_query){.name = entry->name}, &choice) &&
        choice.count == 1 && choice.symbols->section)
        *origin = (struct origin){true,
                                  {choice.symbols->section, choice.symbols->value},
                                  linked_size(source, entry, choice.symbols)};
    origin->is_sought = true;
    return origin;
}

static void copy_answer(const struct answer *inner, struct answer *answer)
{
    uint64_t shift = answer->position.offset - inner->position.offset;
    struct frames *frames = &answer->frames;
    frames->comp_dir = inner->frames.comp_dir;
    frames->count = inner->frames.count;
    for (size_t i = 0; i < frames->count; i++) {
        frames->items[i] = inner->frames.items[i];
        frames->details[i] = inner->frames.details[i];
        frames->details[i].start += frames->details[i].has_start ? shift : 0;
    }
    answer->reason = inner->reason;
    answer->variable = inner->variable;
    answer->variable.offset += inner->variable.is_variable ? shift : 0;
}

static void note_paths(struct debug_map_source *source, const struct frames *frames,
                       struct source *dwarf)
{
    for (size_t i = 0; i < frames->count; i++) {
        struct path_owner *owner = table_intern(
            &source->path_owners, (uintptr_t)frames->items[i].file, &source->arena, sizeof *owner);
        owner->dwarf = dwarf;
    }
}

static void name_only(const struct debug_map_entry *entry, const struct linked_file *file,
                      struct answer *answer)
{
    frames_start(&answer->frames, (struct frame){.function = entry->name});
    answer->frames.details[0] = (struct function_details){
        .has_start = true, .start = entry->address - answer->position.section->address};
    answer->reason = file->absence.reason;
}

/* `valid_length` is NULL outside a walk. */
static bool find_in_object(struct debug_map_source *source, struct answer *answer,
                           uint64_t *valid_length)
{
    uint64_t address = position_address(answer->position);
    uint32_t index = span_map_find(&source->entries, address);
    if (index == SPAN_NONE)
        return false;
    const struct debug_map_entry *entry = &source->map.entries.items[index];
    const struct origin *origin = origin_of(source, index);
    struct linked_file *file = &source->files[entry->file];
    uint64_t into = address - entry->address;
    if (valid_length)
        valid_length_stop_at(valid_length, into, file->object ? origin->size : entry->size);
    if (!file->object && into < entry->size) {
        name_only(entry, file, answer);
        return true;
    }
    if (!origin->start.section || into >= origin->size)
        return false;

    stamps_note_use(source->info->stamps, file->watch_number);
    struct answer *inner = &source->inner;
    inner->position = (struct section_offset){origin->start.section, origin->start.offset + into};
    inner->reason = (struct reason){0};
    inner->variable = (struct variable_extent){0};
    inner->frames.selection = answer->frames.selection;
    const struct source_methods *methods = file->dwarf->methods;
    bool is_found = valid_length ? methods->export.find_range(file->dwarf, inner, valid_length)
                                 : methods->lookup.find(file->dwarf, inner, NO_TICKET);
    if (!is_found)
        return false;
    copy_answer(inner, answer);
    if (source->info->settings->gives_source_checksums)
        note_paths(source, &inner->frames, file->dwarf);
    return true;
}

static bool find(struct source *source, struct answer *answer, size_t ticket)
{
    (void)ticket;
    return find_in_object((struct debug_map_source *)source, answer, NULL);
}

static bool find_range(struct source *base, struct answer *answer, uint64_t *valid_length)
{
    struct debug_map_source *source = (struct debug_map_source *)base;
    valid_length_stop_in_map(valid_length, position_address(answer->position), &source->entries);
    return find_in_object(source, answer, valid_length);
}

/* Translates one function's rows from its object file's addresses to the binary's. */
static void move_rows(struct debug_map_source *source, uint32_t index, struct row_set *object_rows,
                      struct row_set *rows)
{
    const struct debug_map_entry *entry = &source->map.entries.items[index];
    const struct origin *origin = origin_of(source, index);
    struct section_offset linked =
        layout_next_position(&source->info->object->layout, entry->address, NULL);
    if (!origin->start.section || !linked.section ||
        span_map_find(&source->entries, entry->address) != index)
        return;
    uint64_t start = position_flat_address(origin->start);
    row_set_seek(object_rows, start);
    for (uint64_t row = row_set_next(object_rows, start);
         row != UINT64_MAX && row - start < (entry->size ? origin->size : 0);
         row = row_set_next(object_rows, row + 1))
        row_set_add(rows, position_flat_address(linked) + (row - start));
}

static struct reason visit_rows(struct source *base, position_visitor *visit, void *context)
{
    struct debug_map_source *source = (struct debug_map_source *)base;
    struct row_set rows = {0}, object_rows = {0};
    const struct linked_file *listed = NULL;
    for (uint32_t i = 0; i < source->map.entries.count; i++) {
        const struct linked_file *file = open_file_of(source, &source->map.entries.items[i]);
        if (file->object && file != listed) {
            object_rows.blocks.count = 0;
            file->dwarf->methods->export.visit_rows(file->dwarf, row_set_add_position,
                                                    &object_rows);
            row_set_finish(&object_rows);
            listed = file;
        }
        move_rows(source, i, &object_rows, &rows);
    }
    row_set_visit(&rows, &source->info->object->layout, visit, context);
    row_set_free(&object_rows);
    row_set_free(&rows);
    return (struct reason){0};
}

static bool verify(struct source *base)
{
    const struct debug_map_source *source = (struct debug_map_source *)base;
    for (size_t i = 0; i < source->map.files.count; i++)
        if (source->files[i].object && source->files[i].object->damage.found)
            return false;
    return true;
}

static struct source_checksum find_checksum(struct source *base, const char *name)
{
    const struct debug_map_source *source = (struct debug_map_source *)base;
    const struct path_owner *owner = table_find(&source->path_owners, (uintptr_t)name);
    return owner ? owner->dwarf->methods->lookup.find_checksum(owner->dwarf, name)
                 : (struct source_checksum){0};
}

static void visit_checksums(struct source *base, checksum_visitor *visit, void *context)
{
    const struct debug_map_source *source = (struct debug_map_source *)base;
    for (size_t i = 0; i < source->map.files.count; i++) {
        struct source *dwarf = source->files[i].dwarf;
        if (dwarf)
            dwarf->methods->export.visit_checksums(dwarf, visit, context);
    }
}

static void close_source(struct source *base)
{
    struct debug_map_source *source = (struct debug_map_source *)base;
    for (struct linked_file *file = source->files; file < source->files + source->map.files.count;
         file++) {
        if (!file->object)
            continue;
        file->dwarf->methods->close(file->dwarf);
        debug_info_close(&file->info);
        object_close(file->object);
    }
    archive_set_free(&source->search.archives);
    table_free(&source->mapped_files);
    table_free(&source->path_owners);
    VEC_FREE(&source->map.files);
    VEC_FREE(&source->map.entries);
    arena_free(&source->arena);
    free(source);
}

/* Maps each address to the nearest entry at or before it in its section. Of folded functions, the
 * first wins. */
static void map_entries(struct debug_map_source *source)
{
    struct span_builder spans = {0};
    for (size_t i = source->map.entries.count; i-- > 0;) {
        const struct debug_map_entry *entry = &source->map.entries.items[i];
        span_builder_add(&spans, entry->address, entry->address + room_in_section(source, entry),
                         ~entry->address, (uint32_t)i);
    }
    source->entries = span_builder_finish(&spans, &source->arena);
    span_builder_free(&spans);
}

struct source *debug_map_source_open(struct debug_info *info)
{
    static const struct source_methods methods = {
        .lookup = {.find = find, .find_checksum = find_checksum},
        .export = {.find_range = find_range,
                   .verify = verify,
                   .visit_rows = visit_rows,
                   .visit_checksums = visit_checksums},
        .close = close_source,
    };
    if (info->dwarf_object || info->separate.kind != LINK_TO_DSYM)
        return NULL;
    struct debug_map_source *source = memory_zeroed(1, sizeof *source);
    source->source.methods = &methods;
    source->info = info;
    source->map = object_read_debug_map(info->object);
    source->files = arena_alloc(&source->arena, source->map.files.count, sizeof *source->files);
    if (source->map.entries.count == 0) {
        close_source(&source->source);
        return NULL;
    }
    log_detail(&info->settings->log, "debug information: following the debug map of '%s'",
               info->object->path);
    source->origins =
        arena_alloc(&source->arena, source->map.entries.count, sizeof *source->origins);
    source->search =
        (struct split_origin){&info->context->search, .binary_path = info->object->path};
    map_entries(source);
    info->has_lines = true;
    info->size += info->object->image.size; /* a low estimate of the object files' DWARF */
    return &source->source;
}

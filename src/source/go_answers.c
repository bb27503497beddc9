/* Answers from the pclntab, the Go runtime's table of functions and lines, which survives
 * stripping. The frames are those of runtime.CallersFrames. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/hash.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/threads.h"
#include "base/valid_length.h"
#include "format/object.h"
#include "go/table.h"
#include "source/ahead.h"
#include "source/debug_info.h"
#include "source/row_set.h"
#include "source/source.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* What one worker keeps between look-ups. */
struct go_worker {
    struct go_function function;
    struct table short_names; /* keyed by the pointer to the full name */
    struct arena arena;
    char padding[64]; /* keeps two workers out of one cache line */
};

struct go_source {
    struct source source;
    struct debug_info *info;
    struct go_table table;
    struct go_worker workers[PARALLEL_MAX_WORKERS];
    struct answers_ahead ahead;
    struct arena arena;
};

/* The runtime prints a generic function without the shapes of its type arguments. */
static const char *printed_name(struct go_worker *worker, const char *name)
{
    const char *open = name ? strchr(name, '[') : NULL;
    const char *close = open ? strrchr(open, ']') : NULL;
    if (!close)
        return name;
    struct short_name {
        uint64_t key;
        const char *text;
    } *known = table_intern(&worker->short_names, (uintptr_t)name, &worker->arena, sizeof *known);
    if (!known->text)
        known->text = arena_printf(&worker->arena, "%.*s[...%.4096s", (int)MIN(open - name, 4096),
                                   name, close);
    return known->text;
}

/* Finds an address's offset in Go's text. */
static bool find_offset(const struct go_table *table, uint64_t address, uint64_t *offset,
                        uint64_t *valid_length)
{
    for (const struct go_text_part *part = table->parts; part < table->parts + table->part_count;
         part++) {
        valid_length_stop_at(valid_length, address, part->address);
        *offset = address - part->address + part->offset;
        if (address >= part->address && *offset < part->end) {
            valid_length_stop_at(valid_length, *offset, part->end);
            return true;
        }
    }
    return false;
}

static bool function_holds(const struct go_function *function, uint64_t offset)
{
    return offset - function->offset < function->size;
}

/* Returns the place from which an inlined call was made. The compiler leaves the offset 0 where it
 * has lost that place, as in initialisers, and then only the outermost function is known. A
 * caller's index must be below its callee's, so that a walk up the callers ends. */
static struct go_place place_of_call(const struct go_function *function,
                                     const struct go_table *table, int32_t index,
                                     struct go_call call)
{
    struct go_place place = go_function_place(function, table, call.caller_offset);
    bool is_lost = !call.name || place.call >= index ||
                   (call.caller_offset == 0 && place.call >= 0 &&
                    go_function_call(function, table, place.call).caller_offset == 0);
    return is_lost ? (struct go_place){.call = -1} : place;
}

static void make_frames(struct go_source *go, struct go_worker *worker, struct go_place place,
                        uint64_t start, struct frames *frames)
{
    const struct go_function *function = &worker->function;
    for (bool is_innermost = true;; is_innermost = false) {
        struct go_call call = {function->name, .first_line = function->first_line};
        bool is_outermost = place.call < 0;
        if (!is_outermost)
            call = go_function_call(function, &go->table, place.call);
        struct frame frame = {printed_name(worker, call.name), place.file, .line = place.line};
        if (is_innermost)
            frames_start(frames, frame);
        else if (!frames_add_caller(frames, frame))
            return;
        frames->details[frames->count - 1] =
            (struct function_details){.source_name = frame.function,
                                      .file = call.first_line ? place.file : NULL,
                                      .line = call.first_line,
                                      .has_start = is_outermost,
                                      .start = is_outermost ? start : 0};
        if (is_outermost)
            return;
        if (!call.name)
            damage_report(go->table.damage, GO_TABLE_NAME, function->offset, "bad inlined call");
        place = place_of_call(function, &go->table, place.call, call);
    }
}

static bool find_in_worker(struct go_source *go, struct go_worker *worker, struct answer *answer,
                           uint64_t *valid_length)
{
    struct go_function *function = &worker->function;
    uint64_t offset;
    if (!find_offset(&go->table, position_address(answer->position), &offset, valid_length))
        return false;
    if (!function_holds(function, offset))
        go_function_read(function, &go->table, go_table_find_function(&go->table, offset));
    valid_length_stop_at(valid_length, offset, function->offset);
    if (!function_holds(function, offset))
        return false;
    uint32_t into = (uint32_t)offset - function->offset;
    struct go_place place = go_function_place(function, &go->table, into);
    valid_length_stop_at(valid_length, into, place.end);
    /* The table also lists C functions that Go's linker has linked, but without lines. */
    if (function->lines.count == 0)
        return false;
    make_frames(go, worker, place, answer->position.offset - into, &answer->frames);
    return true;
}

static bool find_ahead(void *context, struct answer *answer, size_t worker)
{
    struct go_source *go = context;
    return find_in_worker(go, &go->workers[worker], answer, &(uint64_t){1});
}

static void look_ahead(struct source *source, const struct batch *batch)
{
    struct go_source *go = (struct go_source *)source;
    answers_ahead_find(&go->ahead, batch, go->info->settings->gives_function_details, find_ahead,
                       go);
}

static bool recall(struct source *source, struct answer *answer, size_t ticket, size_t worker)
{
    (void)worker;
    return answers_ahead_recall(&((struct go_source *)source)->ahead, answer, ticket);
}

static bool find(struct source *source, struct answer *answer, size_t ticket)
{
    return recall(source, answer, ticket, MAIN_WORKER) || find_ahead(source, answer, MAIN_WORKER);
}

static bool find_range(struct source *source, struct answer *answer, uint64_t *valid_length)
{
    struct go_source *go = (struct go_source *)source;
    return find_in_worker(go, &go->workers[MAIN_WORKER], answer, valid_length);
}

static struct reason visit_rows(struct source *source, position_visitor *visit, void *context)
{
    struct go_source *go = (struct go_source *)source;
    const struct layout *layout = &go->info->object->layout;
    struct go_function *function = &go->workers[MAIN_WORKER].function;
    struct row_set rows = {0};
    uint64_t room = go->info->object->image.size; /* A damaged table's functions can overlap. */
    for (uint32_t i = 0; i < go->table.function_count; i++) {
        go_function_read(function, &go->table, i);
        if (function->size > room)
            break;
        room -= function->size;
        struct section_offset start =
            layout_next_position(layout, go_table_address(&go->table, function->offset), NULL);
        struct go_place place = {0};
        for (uint32_t into = 0; start.section && into < function->size; into = place.end) {
            place = go_function_place(function, &go->table, into);
            if (place.file)
                row_set_add(&rows, position_flat_address(start) + into);
        }
    }
    row_set_visit(&rows, layout, visit, context);
    row_set_free(&rows);
    return (struct reason){0};
}

static void close_source(struct source *source)
{
    struct go_source *go = (struct go_source *)source;
    for (size_t i = 0; i < PARALLEL_MAX_WORKERS; i++) {
        go_function_free(&go->workers[i].function);
        table_free(&go->workers[i].short_names);
        arena_free(&go->workers[i].arena);
    }
    answers_ahead_free(&go->ahead);
    arena_free(&go->arena);
    free(go);
}

/* True if Go's linker wrote DWARF, in which case it lists its GDB script in .debug_gdb_scripts.
 * rustc uses that section too, so the script's name must match. */
static bool has_dwarf_of_go(struct object *object)
{
    static const char script[] = "runtime-gdb.py";
    struct cursor scripts = object_read_section(object, ".debug_gdb_scripts");
    return cursor_left(&scripts) > 0 &&
           memmem(scripts.at, cursor_left(&scripts), script, strlen(script));
}

static bool needs_table(const struct debug_info *info)
{
    return !info->pdb_object && object_has_go_code(info->object, !info->dwarf_object) &&
           !(info->dwarf_object && has_dwarf_of_go(info->dwarf_object));
}

struct source *go_source_open(struct debug_info *info)
{
    static const struct source_methods methods = {
        .lookup = {.find = find},
        .batch = {.look_ahead = look_ahead, .recall = recall},
        .export = {.find_range = find_range, .visit_rows = visit_rows},
        .close = close_source,
    };
    if (!needs_table(info))
        return NULL;
    struct go_source *go = memory_zeroed(1, sizeof *go);
    if (!object_find_go_table(info->object, &go->table, &go->arena)) {
        info->unusable_reason = REASON_GO_TABLE_UNKNOWN;
        close_source(&go->source);
        return NULL;
    }
    log_detail(&info->settings->log, "debug information: using Go's own table in '%s'",
               info->object->path);
    go->source = (struct source){&methods, .has_own_names = true};
    go->info = info;
    info->has_lines = true;
    info->no_line_reason = REASON_NOT_IN_GO_TABLE;
    info->size += (uint64_t)(go->table.functions.end - go->table.names.at);
    return &go->source;
}

#include "source/dwarf/narrowing.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "base/threads.h"
#include "base/vec.h"
#include "dwarf/abbrev.h"
#include "dwarf/lines.h"
#include "dwarf/paths.h"
#include "format/object.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Each pattern costs a pass over .debug_info, and PATTERN_LIMIT passes cost about as much as a full
 * walk. */
enum { PATTERN_LIMIT = 16, THREADED_UNIT_COUNT = 64 };

struct narrowing {
    struct unit_cache *cache;
    const struct code_filter *filter;
    uint8_t offsets[PATTERN_LIMIT][sizeof(uint32_t)]; /* of the identifiers in .debug_str */
    size_t offset_count;
    struct unit_tables **units; /* NULL for one that cannot match */
};

/* Adds the identifier's offsets in .debug_str as patterns, and returns false if there are too many.
 * It may be the tail of a merged string, or be followed by template arguments. */
static bool find_strings(struct narrowing *job, const char *identifier)
{
    struct cursor strings = dwarf_cursor(&job->cache->files->main, DEBUG_STR, 0);
    size_t length = strlen(identifier);
    for (const uint8_t *at = strings.at;
         cursor_left(&strings) > length &&
         (at = memmem(at, (size_t)(strings.end - 1 - at), identifier, length));
         at++) {
        if (at[length] != '\0' && at[length] != '<')
            continue;
        if (job->offset_count == PATTERN_LIMIT)
            return false;
        uint64_t offset = (uint64_t)(at - strings.at);
        for (size_t i = 0; i < sizeof(uint32_t); i++, offset >>= 8)
            job->offsets[job->offset_count][strings.big_endian ? sizeof(uint32_t) - 1 - i : i] =
                (uint8_t)offset;
        job->offset_count++;
    }
    return true;
}

static bool has_wanted_file(const struct narrowing *job, const struct unit *unit,
                            struct scratch *scratch)
{
    const struct path_table *paths = lines_get_paths(job->cache->declaration_paths, unit, scratch);
    for (size_t i = 0; i < paths->file_count; i++)
        if (job->filter->may_want_file(job->filter->context, paths_get_end(paths, i)))
            return true;
    return false;
}

/* False if a byte search of the unit could miss a function's name: one given by a string index, or
 * stored in another unit or a .dwo file. */
static bool has_own_names(struct unit *unit, struct scratch *scratch)
{
    struct abbrev_table table = unit_reader(unit, unit->root_offset, scratch).table;
    for (size_t i = 0; i < table.count; i++) {
        const struct abbrev *abbrev = &table.abbrevs[i];
        for (size_t j = 0; j < abbrev->step_count; j++) {
            struct abbrev_step step = table.steps[abbrev->first_step + j];
            bool is_name = step.field == FIELD_NAME || step.field == FIELD_LINKAGE_NAME,
                 is_link = step.field == FIELD_ABSTRACT_ORIGIN || step.field == FIELD_SPECIFICATION;
            if ((is_link && (step.form < DW_FORM_ref1 || step.form > DW_FORM_ref_udata)) ||
                (is_name && abbrev->kind != DIE_CODE_UNIT && step.form != DW_FORM_strp &&
                 step.form != DW_FORM_string))
                return false;
        }
    }
    return !unit->dwo_name;
}

static bool may_have_function(const struct narrowing *job, struct unit *unit,
                              struct scratch *scratch)
{
    struct cursor bytes = dwarf_cursor_within(unit->file, DEBUG_INFO, unit->offset, unit->end);
    for (size_t i = 0; i < job->offset_count; i++)
        if (memmem(bytes.at, cursor_left(&bytes), job->offsets[i], sizeof job->offsets[i]))
            return true;
    for (size_t i = 0; i < job->filter->identifier_count; i++)
        if (memmem(bytes.at, cursor_left(&bytes), job->filter->identifiers[i],
                   strlen(job->filter->identifiers[i])))
            return true;
    return !has_own_names(unit, scratch);
}

static void judge_unit(void *context, size_t index, size_t worker)
{
    const struct narrowing *job = context;
    struct scratch *scratch = unit_cache_scratch(job->cache, worker);
    struct unit *unit = unit_at(&job->cache->files->main, job->units[index]->offset, scratch);
    if (unit && unit->has_code &&
        ((job->filter->has_files && has_wanted_file(job, unit, scratch)) ||
         (job->filter->identifier_count > 0 && may_have_function(job, unit, scratch))))
        unit_tables_prepare(job->units[index], job->cache, scratch);
    else
        job->units[index] = NULL;
}

static void add_extents(const struct unit_tables *tables, struct span_builder *extents)
{
    const struct line_table *lines = &tables->lines->table;
    for (size_t i = 0; i < lines->sequence_count; i++)
        span_builder_add(extents, lines->sequences[i].low, lines->sequences[i].high, 0, 0);
    const struct span_map *functions = &tables->outer.by_address;
    for (size_t i = 0; i + 1 < functions->count; i++)
        if (functions->values[i] != SPAN_NONE)
            span_builder_add(extents, functions->starts[i], functions->starts[i + 1], 0, 0);
}

/* In overlays, one DWARF address lies in several sections. */
static void add_flat_ranges(const struct span_map *extents, const struct section *section,
                            keyed_vec *ranges)
{
    uint64_t start = section->dwarf_address, end = start + section->size;
    size_t first = count_up_to(extents->starts, extents->count, start);
    for (size_t i = first - (first > 0); i + 1 < extents->count && extents->starts[i] < end; i++)
        if (extents->values[i] != SPAN_NONE)
            VEC_PUSH(ranges) =
                (struct keyed){section->flat_address + (MAX(extents->starts[i], start) - start),
                               section->flat_address + (MIN(extents->starts[i + 1], end) - start)};
}

bool units_narrow(struct unit_cache *cache, const struct code_filter *filter, keyed_vec *ranges)
{
    struct narrowing job = {cache, .filter = filter};
    dwarf_files_inflate(cache->files, false);
    for (size_t i = 0; i < filter->identifier_count; i++)
        if (i == PATTERN_LIMIT || !filter->identifiers[i] ||
            !find_strings(&job, filter->identifiers[i]))
            return false;
    size_t count;
    const uint64_t *offsets = dwarf_unit_offsets(&cache->files->main, &count);
    job.units = memory_zeroed(count, sizeof(struct unit_tables *));
    for (size_t i = 0; i < count; i++)
        job.units[i] = unit_cache_get(cache, offsets[i]);
    parallel_for(count, count >= THREADED_UNIT_COUNT, judge_unit, &job);

    struct span_builder builder = {0};
    struct arena arena = {0};
    for (size_t i = 0; i < count; i++)
        if (job.units[i] && job.units[i]->lines)
            add_extents(job.units[i], &builder);
    struct span_map extents = span_builder_finish(&builder, &arena);
    const struct layout *layout = &cache->info->object->layout;
    for (size_t i = 0; i < layout->section_count; i++)
        if (layout->sections[i].is_allocated && layout->sections[i].is_code)
            add_flat_ranges(&extents, &layout->sections[i], ranges);
    span_builder_free(&builder);
    arena_free(&arena);
    free(job.units);
    return true;
}

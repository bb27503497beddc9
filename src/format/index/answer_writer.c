#include "base/answer.h"
#include "base/bytes.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/vec.h"
#include "format/index/answers.h"
#include "format/index/file.h"
#include "format/index/tables.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Larger blocks repeat fewer scopes, and need more bits to number them. */
    BLOCK_RANGES = 64,
    LINES_PER_FUNCTION_ROW = 128,
    RECENT_BITS = 14,
};

/* A row of INDEX_FUNCTIONS, with its strings as the answer has them. */
struct function_key {
    const char *name, *file, *source_name, *declared_file;
    uint32_t base_line, declared_line;
};

/* Hashing a string takes far longer than comparing pointers, and the same pointers recur. */
struct recent_function {
    struct function_key key;
    uint32_t number; /* 0 in an unused slot */
};

struct recent_string {
    const char *text;
    uint64_t reference;
};

/* One frame of the last answer, outermost first, and the block's row for it. */
struct open_scope {
    struct function_key key;
    uint64_t values[SCOPE_COLUMN_COUNT];
    uint32_t row;
};

/* A block's scopes form a tree. These lead to a scope's latest callee and to its previous sibling,
 * so that the calls of one caller can be searched. */
struct scope_links {
    uint32_t last_call, previous_call; /* rows counted from 1 */
};

struct answer_writer {
    struct index_writer *index;
    struct table_builder functions, contexts;
    VEC(uint64_t) directory, row_sections;

    /* The current block. */
    uint64_t key;
    const struct section *section;
    uint64_t ranges[BLOCK_RANGES][RANGE_COLUMN_COUNT];
    size_t range_count;
    VEC(uint64_t) scopes;
    VEC(struct scope_links) links; /* Item 0 is the root, whose callees are the outermost scopes. */
    struct open_scope stack[1 + CALLER_LIMIT];
    size_t depth;

    uint64_t last_context[CONTEXT_COLUMN_COUNT];
    uint32_t last_context_row;
    struct recent_function recent_functions[1 << RECENT_BITS];
    struct recent_string recent_strings[1 << RECENT_BITS];
};

struct answer_writer *answer_writer_create(struct index_writer *index)
{
    struct answer_writer *writer = memory_zeroed(1, sizeof *writer);
    writer->index = index;
    writer->functions.column_count = FUNCTION_COLUMN_COUNT;
    writer->contexts.column_count = CONTEXT_COLUMN_COUNT;
    writer->last_context_row = table_builder_intern(&writer->contexts, writer->last_context);
    return writer;
}

static size_t recent_slot(uint64_t bits)
{
    return (size_t)(bits * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS));
}

static uint64_t string_reference(struct answer_writer *writer, const char *text)
{
    if (!text)
        return INDEX_NO_STRING;
    struct recent_string *recent = &writer->recent_strings[recent_slot((uintptr_t)text)];
    if (recent->text != text)
        *recent = (struct recent_string){text, index_writer_string(writer->index, text)};
    return recent->reference;
}

static uint32_t context_row(struct answer_writer *writer, const char *comp_dir,
                            const struct reason *reason)
{
    uint64_t values[CONTEXT_COLUMN_COUNT] = {
        [CONTEXT_REASON] = reason_encode(reason->kind),
        [CONTEXT_FOUND_OTHER_BUILD] = reason->found_other_build,
    };
    /* Strings are stored in the order of their first use, so these calls cannot be in an
     * initialiser, whose order of evaluation is unspecified. */
    values[CONTEXT_COMP_DIR] = string_reference(writer, comp_dir);
    values[CONTEXT_REASON_FILE] = string_reference(writer, reason->file_name);
    values[CONTEXT_REASON_BUILD_ID] = string_reference(writer, reason->build_id);
    if (memcmp(values, writer->last_context, sizeof values) != 0) {
        memcpy(writer->last_context, values, sizeof values);
        writer->last_context_row = table_builder_intern(&writer->contexts, values);
    }
    return writer->last_context_row;
}

static struct function_key key_of(const struct frame *frame, const struct function_details *details)
{
    uint32_t origin = frame->line >= details->line ? details->line : 0;
    return (struct function_key){frame->function,
                                 frame->file,
                                 details->source_name,
                                 details->file,
                                 frame->line - (frame->line - origin) % LINES_PER_FUNCTION_ROW,
                                 details->line};
}

static bool is_same_function(const struct function_key *a, const struct function_key *b)
{
    return a->name == b->name && a->file == b->file && a->base_line == b->base_line &&
           a->source_name == b->source_name && a->declared_file == b->declared_file &&
           a->declared_line == b->declared_line;
}

static uint32_t function_number(struct answer_writer *writer, const struct function_key *key)
{
    struct recent_function *recent = &writer->recent_functions[recent_slot(
        (uintptr_t)key->name + ((uintptr_t)key->file << 8) + key->base_line)];
    if (recent->number == 0 || !is_same_function(&recent->key, key)) {
        uint64_t values[FUNCTION_COLUMN_COUNT] = {
            [FUNCTION_BASE_LINE] = key->base_line, [FUNCTION_DECLARED_LINE] = key->declared_line};
        values[FUNCTION_NAME] = string_reference(writer, key->name);
        values[FUNCTION_FILE] = string_reference(writer, key->file);
        values[FUNCTION_SOURCE_NAME] = string_reference(writer, key->source_name);
        values[FUNCTION_DECLARED_FILE] = string_reference(writer, key->declared_file);
        *recent =
            (struct recent_function){*key, table_builder_intern(&writer->functions, values) + 1};
    }
    return recent->number;
}

static void end_block(struct answer_writer *writer)
{
    if (writer->range_count == 0)
        return;
    byte_vec *blocks = &writer->index->sections[INDEX_BLOCKS];
    VEC_PUSH(&writer->directory) = writer->key;
    VEC_PUSH(&writer->directory) = blocks->count;
    packed_table_write(blocks, (const uint64_t *)writer->ranges, writer->range_count,
                       RANGE_COLUMN_COUNT);
    packed_table_write(blocks, writer->scopes.items, writer->links.count - 1, SCOPE_COLUMN_COUNT);
}

static void begin_block(struct answer_writer *writer, struct section_offset position)
{
    end_block(writer);
    writer->key = position_flat_address(position);
    writer->section = position.section;
    writer->range_count = writer->depth = writer->scopes.count = writer->links.count = 0;
    VEC_PUSH(&writer->links) = (struct scope_links){0};
}

static bool is_same_scope(const uint64_t *a, const uint64_t *b)
{
    return a[SCOPE_FUNCTION] == b[SCOPE_FUNCTION] && a[SCOPE_CALL_LINE] == b[SCOPE_CALL_LINE] &&
           a[SCOPE_CALL_COLUMN] == b[SCOPE_CALL_COLUMN] && a[SCOPE_START] == b[SCOPE_START] &&
           a[SCOPE_CONTEXT] == b[SCOPE_CONTEXT] &&
           a[SCOPE_VARIABLE_START] == b[SCOPE_VARIABLE_START] &&
           a[SCOPE_VARIABLE_SIZE] == b[SCOPE_VARIABLE_SIZE];
}

/* Finds or adds the block's row for a scope. That row and `caller` both count from 1. */
static uint32_t scope_row(struct answer_writer *writer, uint32_t caller, const uint64_t *values)
{
    uint32_t last_call = writer->links.items[caller].last_call;
    for (uint32_t row = last_call; row != 0; row = writer->links.items[row].previous_call)
        if (is_same_scope(&writer->scopes.items[(size_t)(row - 1) * SCOPE_COLUMN_COUNT], values))
            return row;

    uint32_t row = (uint32_t)writer->links.count;
    writer->links.items[caller].last_call = row;
    VEC_PUSH(&writer->links) = (struct scope_links){.previous_call = last_call};
    for (unsigned i = 0; i < SCOPE_COLUMN_COUNT; i++)
        VEC_PUSH(&writer->scopes) = i == SCOPE_CALLER && caller != 0 ? row - caller : values[i];
    return row;
}

/* Finds the rows of the answer's scopes, and returns the innermost. Most scopes are the same as in
 * the last answer, and are still on the stack. */
static const struct open_scope *enter_scopes(struct answer_writer *writer,
                                             const struct answer *answer, uint64_t *values)
{
    const struct frames *frames = &answer->frames;
    uint64_t flat_address = answer->position.section->flat_address;
    uint32_t caller = 0;
    for (size_t depth = 0; depth < frames->count; depth++) {
        const struct frame *frame = &frames->items[frames->count - 1 - depth];
        const struct function_details *details = &frames->details[frames->count - 1 - depth];
        struct open_scope *scope = &writer->stack[depth];
        struct function_key key = key_of(frame, details);
        bool is_open = depth < writer->depth && is_same_function(&scope->key, &key);
        values[SCOPE_FUNCTION] =
            is_open ? scope->values[SCOPE_FUNCTION] : function_number(writer, &key);
        values[SCOPE_START] =
            details->has_start ? start_encode(flat_address + details->start, writer->key) : 0;
        if (!is_open || !is_same_scope(scope->values, values)) {
            scope->key = key;
            memcpy(scope->values, values, sizeof scope->values);
            scope->row = scope_row(writer, caller, values);
            writer->depth = depth + 1;
        }
        caller = scope->row;
        values[SCOPE_CALL_LINE] = frame->line - key.base_line;
        values[SCOPE_CALL_COLUMN] = frame->column;
    }
    return &writer->stack[frames->count - 1];
}

static bool continues_last_range(const struct answer_writer *writer, const uint64_t *range)
{
    if (writer->range_count == 0 || range[RANGE_IS_ROW])
        return false;
    const uint64_t *last = writer->ranges[writer->range_count - 1];
    return last[RANGE_SCOPE] == range[RANGE_SCOPE] && last[RANGE_LINE] == range[RANGE_LINE] &&
           last[RANGE_COLUMN] == range[RANGE_COLUMN] &&
           last[RANGE_DISCRIMINATOR] == range[RANGE_DISCRIMINATOR];
}

void answer_writer_add(struct answer_writer *writer, const struct answer *answer, bool is_row)
{
    if (writer->range_count == BLOCK_RANGES || answer->position.section != writer->section)
        begin_block(writer, answer->position);
    const struct frames *frames = &answer->frames;
    const struct variable_extent *variable = &answer->variable;
    uint64_t flat_address = answer->position.section->flat_address;
    uint64_t scope[SCOPE_COLUMN_COUNT] = {
        [SCOPE_CONTEXT] =
            context_row(writer, frames->count > 0 ? frames->comp_dir : NULL, &answer->reason),
        [SCOPE_VARIABLE_SIZE] = variable->size,
        [SCOPE_VARIABLE_START] =
            variable->is_variable ? start_encode(flat_address + variable->offset, writer->key) : 0,
    };
    uint64_t range[RANGE_COLUMN_COUNT] = {[RANGE_START] =
                                              flat_address + answer->position.offset - writer->key,
                                          [RANGE_IS_ROW] = is_row};
    if (frames->count > 0) {
        const struct open_scope *innermost = enter_scopes(writer, answer, scope);
        range[RANGE_SCOPE] = innermost->row - 1;
        range[RANGE_LINE] = frames->items[0].line - innermost->key.base_line;
        range[RANGE_COLUMN] = frames->items[0].column;
        range[RANGE_DISCRIMINATOR] = frames->items[0].discriminator;
    } else {
        range[RANGE_SCOPE] = scope_row(writer, 0, scope) - 1;
    }
    if (!continues_last_range(writer, range))
        memcpy(writer->ranges[writer->range_count++], range, sizeof range);
}

void answer_writer_add_row_section(struct answer_writer *writer, size_t section_number)
{
    VEC_PUSH(&writer->row_sections) = section_number;
}

void answer_writer_finish(struct answer_writer *writer, const struct reason *reason_for_no_rows)
{
    byte_vec *sections = writer->index->sections;
    end_block(writer);
    packed_table_write(&sections[INDEX_ROW_ORDER], writer->row_sections.items,
                       writer->row_sections.count, 1);
    single_value_write(&sections[INDEX_ROW_ORDER], context_row(writer, NULL, reason_for_no_rows));
    packed_table_write(&sections[INDEX_BLOCK_DIRECTORY], writer->directory.items,
                       writer->directory.count / DIRECTORY_COLUMN_COUNT, DIRECTORY_COLUMN_COUNT);
    table_builder_finish(&writer->functions, &sections[INDEX_FUNCTIONS]);
    table_builder_finish(&writer->contexts, &sections[INDEX_CONTEXTS]);

    VEC_FREE(&writer->directory);
    VEC_FREE(&writer->row_sections);
    VEC_FREE(&writer->scopes);
    VEC_FREE(&writer->links);
    free(writer);
}

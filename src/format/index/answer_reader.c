#include "base/answer.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/vec.h"
#include "format/index/answers.h"
#include "format/index/file.h"
#include "format/index/tables.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A reason's code is its position here, so new ones go at the end. */
static const enum reason_kind reasons[] = {
    REASON_NONE,
    REASON_NO_SECTION,
    REASON_STRIPPED,
    REASON_NO_DEBUG_INFO,
    REASON_STRIPPED_MODULE,
    REASON_NO_DWARF,
    REASON_DEBUG_FILE_ABSENT,
    REASON_DWZ_FILE_ABSENT,
    REASON_DWO_FILE_ABSENT,
    REASON_DAMAGED,
    REASON_NO_VARIABLE,
    REASON_NO_DECLARATION,
    REASON_LINE_ZERO,
    REASON_NO_LINE_TABLE,
    REASON_NOT_IN_GO_TABLE,
    REASON_GO_TABLE_UNKNOWN,
    REASON_DSYM_ABSENT,
    REASON_OBJECT_FILE_ABSENT,
    REASON_NO_DWARF_IN_WASM,
    REASON_PDB_ABSENT,
    REASON_PDB_UNREADABLE,
    REASON_NOT_IN_PDB,
};
_Static_assert(COUNT_OF(reasons) == REASON_KIND_COUNT, "every reason needs a code");

uint64_t reason_encode(enum reason_kind kind)
{
    uint64_t code = 0;
    while (reasons[code] != kind)
        code++;
    return code;
}

/* An unknown code, from a later release, maps to the most general reason. */
static enum reason_kind reason_decode(uint64_t code)
{
    return code < COUNT_OF(reasons) ? reasons[code] : REASON_NO_LINE_TABLE;
}

void answer_reader_open(struct answer_reader *reader, const struct index_file *file)
{
    struct index_extent functions = file->sections[INDEX_FUNCTIONS];
    struct index_extent contexts = file->sections[INDEX_CONTEXTS];
    struct index_extent directory = file->sections[INDEX_BLOCK_DIRECTORY];
    reader->file = file;
    reader->is_intact =
        packed_table_open(&reader->functions, file, &functions, FUNCTION_COLUMN_COUNT) &&
        packed_table_open(&reader->contexts, file, &contexts, CONTEXT_COLUMN_COUNT) &&
        packed_table_open(&reader->directory, file, &directory, DIRECTORY_COLUMN_COUNT);
}

static bool bad_block(const struct answer_reader *reader)
{
    return index_damaged(reader->file, reader->file->sections[INDEX_BLOCKS].start, "bad block");
}

/* Verifies the whole block, so that its rows need only be checked to exist. */
ALWAYS_INLINE bool open_block(const struct answer_reader *reader, uint64_t number,
                              struct answer_block *block)
{
    const struct packed_table *directory = &reader->directory;
    struct index_extent section = reader->file->sections[INDEX_BLOCKS];
    bool is_last = number + 1 == directory->row_count;
    if (!packed_table_verify(directory, reader->file, number) ||
        (!is_last && !packed_table_verify(directory, reader->file, number + 1)))
        return false;
    uint64_t start = packed_value(directory, number, DIRECTORY_OFFSET);
    uint64_t end = is_last ? section.end - section.start
                           : packed_value(directory, number + 1, DIRECTORY_OFFSET);
    if (start >= end || end > section.end - section.start)
        return bad_block(reader);

    struct cursor cursor = index_cursor(
        reader->file, (struct index_extent){section.start + start, section.start + end});
    block->end_key = 0;
    block->key = packed_value(directory, number, DIRECTORY_KEY);
    packed_table_parse(&block->ranges, &cursor, RANGE_COLUMN_COUNT);
    packed_table_parse(&block->scopes, &cursor, SCOPE_COLUMN_COUNT);
    if (cursor.failed || block->ranges.row_count == 0)
        return bad_block(reader);
    block->end_key = is_last ? UINT64_MAX : packed_value(directory, number + 1, DIRECTORY_KEY);
    return true;
}

static bool read_context(const struct answer_reader *reader, uint64_t row, const char **comp_dir,
                         struct reason *reason)
{
    const struct packed_table *contexts = &reader->contexts;
    const struct index_file *file = reader->file;
    if (!packed_table_verify(contexts, file, row) ||
        !index_string(file, packed_value(contexts, row, CONTEXT_COMP_DIR), comp_dir))
        return false;
    *reason = (struct reason){.kind = reason_decode(packed_value(contexts, row, CONTEXT_REASON))};
    if (reason->kind == REASON_NONE)
        return true;
    reason->found_other_build = packed_value(contexts, row, CONTEXT_FOUND_OTHER_BUILD);
    return index_string(file, packed_value(contexts, row, CONTEXT_REASON_FILE),
                        &reason->file_name) &&
           index_string(file, packed_value(contexts, row, CONTEXT_REASON_BUILD_ID),
                        &reason->build_id);
}

/* Completes a frame whose line is still a distance from its function's base. */
ALWAYS_INLINE bool read_function(const struct answer_reader *reader, uint64_t row,
                                 struct frame *frame)
{
    const struct packed_table *functions = &reader->functions;
    if (!packed_table_verify(functions, reader->file, row))
        return false;
    frame->line += (uint32_t)packed_value(functions, row, FUNCTION_BASE_LINE);
    return index_string(reader->file, packed_value(functions, row, FUNCTION_NAME),
                        &frame->function) &&
           index_string(reader->file, packed_value(functions, row, FUNCTION_FILE), &frame->file);
}

static bool read_details(const struct answer_reader *reader, const struct answer_block *block,
                         uint64_t scope, struct section_offset position,
                         struct function_details *details)
{
    const struct packed_table *functions = &reader->functions;
    uint64_t row = packed_value(&block->scopes, scope, SCOPE_FUNCTION) - 1;
    uint64_t start = packed_value(&block->scopes, scope, SCOPE_START);
    details->line = (uint32_t)packed_value(functions, row, FUNCTION_DECLARED_LINE);
    details->has_start = start != 0;
    details->start =
        start != 0 ? start_decode(start, block->key) - position.section->flat_address : 0;
    return index_string(reader->file, packed_value(functions, row, FUNCTION_SOURCE_NAME),
                        &details->source_name) &&
           index_string(reader->file, packed_value(functions, row, FUNCTION_DECLARED_FILE),
                        &details->file);
}

static bool read_frames(const struct answer_reader *reader, const struct answer_block *block,
                        uint64_t range, uint64_t scope, struct answer *answer, bool wants_details)
{
    const struct packed_table *scopes = &block->scopes;
    struct frames *frames = &answer->frames;
    frames_start(frames, (struct frame){
                             .line = (uint32_t)packed_value(&block->ranges, range, RANGE_LINE),
                             .column = (uint32_t)packed_value(&block->ranges, range, RANGE_COLUMN),
                             .discriminator =
                                 (uint32_t)packed_value(&block->ranges, range, RANGE_DISCRIMINATOR),
                         });
    for (size_t depth = 0; depth <= CALLER_LIMIT; depth++) {
        size_t last = frames->count - 1;
        if (!read_function(reader, packed_value(scopes, scope, SCOPE_FUNCTION) - 1,
                           &frames->items[last]) ||
            (wants_details &&
             !read_details(reader, block, scope, answer->position, &frames->details[last])))
            return false;
        uint64_t distance = packed_value(scopes, scope, SCOPE_CALLER);
        if (distance > scope)
            break;
        struct frame caller = {.line = (uint32_t)packed_value(scopes, scope, SCOPE_CALL_LINE),
                               .column = (uint32_t)packed_value(scopes, scope, SCOPE_CALL_COLUMN)};
        if (distance == 0 || !frames_add_caller(frames, caller))
            return true;
        scope -= distance;
    }
    return bad_block(reader);
}

/* Returns the last range that starts at or before the key. */
static uint64_t find_range(const struct answer_block *block, uint64_t key)
{
    uint64_t range = 0;
    for (uint64_t count = block->ranges.row_count; count > 1; count -= count / 2)
        range += packed_value(&block->ranges, range + count / 2, RANGE_START) <= key - block->key
                     ? count / 2
                     : 0;
    return range;
}

static bool find_block(const struct answer_reader *reader, uint64_t key, struct answer_block *block)
{
    uint64_t passed;
    return reader->is_intact &&
           packed_table_count_up_to(&reader->directory, reader->file, DIRECTORY_KEY, key,
                                    &passed) &&
           open_block(reader, passed - 1, block);
}

bool answer_reader_find(const struct answer_reader *reader, struct answer_block *block,
                        struct answer *answer, bool wants_details)
{
    uint64_t flat_address = answer->position.section->flat_address;
    uint64_t key = flat_address + answer->position.offset;
    if ((key < block->key || key >= block->end_key) && !find_block(reader, key, block))
        return false;
    uint64_t range = find_range(block, key);
    uint64_t scope = packed_value(&block->ranges, range, RANGE_SCOPE);
    if (scope >= block->scopes.row_count)
        return bad_block(reader);

    uint64_t variable = packed_value(&block->scopes, scope, SCOPE_VARIABLE_START);
    if (variable != 0)
        answer->variable =
            (struct variable_extent){true, start_decode(variable, block->key) - flat_address,
                                     packed_value(&block->scopes, scope, SCOPE_VARIABLE_SIZE)};
    bool has_frames = packed_value(&block->scopes, scope, SCOPE_FUNCTION) != 0;
    return (!has_frames || read_frames(reader, block, range, scope, answer, wants_details)) &&
           read_context(reader, packed_value(&block->scopes, scope, SCOPE_CONTEXT),
                        &answer->frames.comp_dir, &answer->reason);
}

/* A damaged table can claim billions of rows in no bytes. A real range takes at least a bit and is
 * listed once, so a listing may visit no more ranges than the blocks have bits. */
struct row_listing {
    const struct answer_reader *reader;
    position_visitor *visit;
    void *context;
    uint64_t bits_left;
};

static bool charge(struct row_listing *listing, uint64_t bits)
{
    if (bits > listing->bits_left)
        return bad_block(listing->reader);
    listing->bits_left -= bits;
    return true;
}

static bool visit_section(struct row_listing *listing, const struct section *section)
{
    const struct answer_reader *reader = listing->reader;
    uint64_t passed;
    if (!charge(listing, 1) ||
        !packed_table_count_up_to(&reader->directory, reader->file, DIRECTORY_KEY,
                                  section->flat_address, &passed))
        return false;
    for (uint64_t number = passed > 0 ? passed - 1 : 0; number < reader->directory.row_count;
         number++) {
        struct answer_block block;
        if (!open_block(reader, number, &block))
            return false;
        uint64_t block_offset = block.key - section->flat_address;
        if (block_offset >= section->size)
            break;
        if (!charge(listing, block.ranges.row_count))
            return false;
        for (uint64_t range = 0; range < block.ranges.row_count; range++) {
            if (!packed_value(&block.ranges, range, RANGE_IS_ROW))
                continue;
            uint64_t offset = block_offset + packed_value(&block.ranges, range, RANGE_START);
            listing->visit(listing->context, (struct section_offset){section, offset});
        }
    }
    return true;
}

bool answer_reader_visit_rows(const struct answer_reader *reader, const struct layout *layout,
                              position_visitor *visit, void *context, struct reason *reason)
{
    const struct index_file *file = reader->file;
    struct index_extent extent = file->sections[INDEX_ROW_ORDER];
    struct packed_table order;
    uint64_t context_row;
    const char *comp_dir;
    if (!reader->is_intact || !packed_table_open(&order, file, &extent, 1) ||
        !single_value_read(file, &extent, &context_row) ||
        !read_context(reader, context_row, &comp_dir, reason))
        return false;

    struct index_extent blocks = file->sections[INDEX_BLOCKS];
    struct row_listing listing = {reader, visit, context, 8 * (blocks.end - blocks.start)};
    for (uint64_t row = 0; row < order.row_count; row++) {
        if (!packed_table_verify(&order, file, row))
            return false;
        uint64_t number = packed_value(&order, row, 0);
        if (number >= layout->section_count)
            return index_damaged(file, order.rows_offset, "no such section");
        if (!visit_section(&listing, &layout->sections[number]))
            return false;
    }
    return true;
}

uint64_t answer_block_range_end(const struct answer_block *block, uint64_t key)
{
    uint64_t next = find_range(block, key) + 1;
    return next < block->ranges.row_count
               ? block->key + packed_value(&block->ranges, next, RANGE_START)
               : block->end_key;
}

bool answer_reader_list_blocks(const struct answer_reader *reader, frame_test *passes,
                               const void *context, keyed_vec *ranges)
{
    enum { UNTESTED, FAILED, PASSED };
    /* Rows can take no bytes, so the file's size does not bound their number. */
    uint64_t count = reader->functions.row_count;
    if (!reader->is_intact || count > reader->file->data_size ||
        reader->directory.row_count > reader->file->data_size)
        return false;
    uint8_t *verdicts = memory_zeroed((size_t)count + 1, 1);
    bool is_intact = true;
    for (uint64_t number = 0; is_intact && number < reader->directory.row_count; number++) {
        struct answer_block block;
        bool has_passed = false;
        is_intact =
            open_block(reader, number, &block) && block.scopes.row_count <= reader->file->data_size;
        for (uint64_t scope = 0; is_intact && !has_passed && scope < block.scopes.row_count;
             scope++) {
            uint64_t row = packed_value(&block.scopes, scope, SCOPE_FUNCTION);
            struct frame frame = {0};
            is_intact = row <= count;
            if (is_intact && row > 0 && verdicts[row] == UNTESTED &&
                (is_intact = read_function(reader, row - 1, &frame)))
                verdicts[row] = passes(context, &frame) ? PASSED : FAILED;
            has_passed = is_intact && verdicts[row] == PASSED;
        }
        if (has_passed)
            VEC_PUSH(ranges) = (struct keyed){block.key, block.end_key};
    }
    free(verdicts);
    return is_intact;
}

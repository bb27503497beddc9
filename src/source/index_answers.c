/* Answers from a saved index, which has an answer and a reason for every position. */
#include "base/answer.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/threads.h"
#include "base/valid_length.h"
#include "format/index/answers.h"
#include "format/index/checksums.h"
#include "format/index/file.h"
#include "format/index/index.h"
#include "source/ahead.h"
#include "source/debug_info.h"
#include "source/source.h"

#include <stdbool.h>
#include <stdlib.h>

struct index_source {
    struct source source;
    const struct layout *layout;
    const struct index_file *file;
    struct answer_reader reader;
    struct answer_block blocks[PARALLEL_MAX_WORKERS]; /* the block that each worker read last */
    bool gives_function_details;
    struct answers_ahead ahead;
};

static bool decode(void *context, struct answer *answer, size_t worker)
{
    struct index_source *source = context;
    return answer_reader_find(&source->reader, &source->blocks[worker], answer,
                              source->gives_function_details);
}

static void look_ahead(struct source *base, const struct batch *batch)
{
    struct index_source *source = (struct index_source *)base;
    answers_ahead_find(&source->ahead, batch, source->gives_function_details, decode, source);
}

static bool recall(struct source *base, struct answer *answer, size_t ticket, size_t worker)
{
    (void)worker;
    return answers_ahead_recall(&((struct index_source *)base)->ahead, answer, ticket);
}

static bool find(struct source *base, struct answer *answer, size_t ticket)
{
    struct index_source *source = (struct index_source *)base;
    if (!recall(base, answer, ticket, MAIN_WORKER) && !decode(source, answer, MAIN_WORKER)) {
        answer->frames.count = 0;
        answer->variable = (struct variable_extent){0};
        answer->reason = (struct reason){.kind = REASON_DAMAGED};
    }
    return true;
}

static bool find_range(struct source *base, struct answer *answer, uint64_t *valid_length)
{
    const struct answer_block *block = &((struct index_source *)base)->blocks[MAIN_WORKER];
    uint64_t key = position_flat_address(answer->position);
    answer->frames.count = 0;
    find(base, answer, NO_TICKET);
    if (key >= block->key && key < block->end_key)
        valid_length_stop_at(valid_length, key, answer_block_range_end(block, key));
    return true;
}

static bool passes_filter(const void *context, const struct frame *frame)
{
    const struct code_filter *filter = context;
    return (filter->has_files && frame->file &&
            filter->may_want_file(filter->context, frame->file)) ||
           (filter->identifier_count > 0 && frame->function &&
            filter->wants_function(filter->context, frame->function));
}

static bool narrow(struct source *base, const struct code_filter *filter, keyed_vec *ranges)
{
    return answer_reader_list_blocks(&((struct index_source *)base)->reader, passes_filter, filter,
                                     ranges);
}

static void close_source(struct source *base)
{
    struct index_source *source = (struct index_source *)base;
    answers_ahead_free(&source->ahead);
    free(source);
}

static struct reason visit_rows(struct source *base, position_visitor *visit, void *context)
{
    const struct index_source *source = (struct index_source *)base;
    struct reason reason;
    if (!answer_reader_visit_rows(&source->reader, source->layout, visit, context, &reason))
        return (struct reason){.kind = REASON_DAMAGED};
    return reason;
}

static struct source_checksum find_checksum(struct source *base, const char *file)
{
    return index_find_checksum(((struct index_source *)base)->file, file);
}

struct source *index_source_open(struct debug_info *info)
{
    static const struct source_methods methods = {
        .lookup = {.find = find, .find_checksum = find_checksum},
        .batch = {.look_ahead = look_ahead, .recall = recall},
        .export = {.find_range = find_range, .narrow = narrow, .visit_rows = visit_rows},
        .close = close_source,
    };
    const struct index_file *file =
        info->answers_object ? index_file_of(info->answers_object) : NULL;
    if (!file)
        return NULL;
    struct index_source *source = memory_zeroed(1, sizeof *source);
    source->source = (struct source){&methods, .is_exhaustive = true, .has_own_names = true};
    source->file = file;
    source->layout = &info->object->layout;
    source->gives_function_details = info->settings->gives_function_details;
    answer_reader_open(&source->reader, file);
    return &source->source;
}

/* Answers from a saved index, which has an answer and a reason for every position. */
#include "format/index/index.h"
#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "format/index/answers.h"
#include "format/index/checksums.h"
#include "format/index/file.h"
#include "source/debug_info.h"
#include "source/source.h"

#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    WORTH_LOOKING_AHEAD = 2048, /* positions; fewer do not repay a thread */
    POSITIONS_PER_TASK = 1024,
};

/* An answer that was decoded ahead. Only the usual kind is kept: frames, and no reason. */
struct decoded {
    const char *comp_dir;
    const struct frame *frames;
    size_t frame_count; /* 0 if it was not kept */
};

struct index_source {
    struct source source;
    const struct layout *layout;
    const struct index_file *file;
    struct answer_reader reader;
    struct answer_block block;
    bool gives_function_details;

    VEC(struct decoded) ahead;

    struct arena_pool frames_ahead;
};

struct decoding_job {
    struct index_source *source;
    const struct section_offset *positions;
    const struct keyed *order;
};

static void decode_some(void *context, size_t task, size_t worker)
{
    const struct decoding_job *job = context;
    struct index_source *source = job->source;
    struct arena *arena = arena_pool_get(&source->frames_ahead, worker);
    struct answer_block block = {0};
    struct answer answer;
    answer.frames.selection = FRAMES_ALL;
    for (size_t i = task * POSITIONS_PER_TASK;
         i < MIN((task + 1) * POSITIONS_PER_TASK, source->ahead.count); i++) {
        answer.position = job->positions[job->order[i].value];
        answer.variable.is_variable = false;
        answer.frames.count = 0;
        struct decoded *decoded = &source->ahead.items[job->order[i].value];
        *decoded = (struct decoded){0};
        if (answer_reader_find(&source->reader, &block, &answer, false) &&
            answer.reason.kind == REASON_NONE && !answer.variable.is_variable)
            *decoded = (struct decoded){answer.frames.comp_dir, VEC_COPY(&answer.frames, arena),
                                        answer.frames.count};
    }
}

/* Decodes in order of address, so that neighbours share a block and the file is read in order. */
static void look_ahead(struct source *base, struct section_offset *positions, size_t count,
                       bool may_ask_again)
{
    (void)may_ask_again;
    struct index_source *source = (struct index_source *)base;
    if (source->ahead.count > 0)
        arena_pool_free(&source->frames_ahead);
    source->ahead.count = 0;
    if (count < WORTH_LOOKING_AHEAD || source->gives_function_details)
        return;

    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){position_flat_address(positions[i]), i};
    sort_keyed(order, count);
    VEC_RESERVE(&source->ahead, count);
    source->ahead.count = count;
    parallel_for(howmany(count, POSITIONS_PER_TASK), true, decode_some,
                 &(struct decoding_job){source, positions, order});
    free(order);
}

/* The far stage fetches an answer's frames, so that the near stage can fetch their names. */
static void prefetch_answers(const struct decoded *next, size_t count)
{
    enum { NEAR = 4, FAR = 2 * NEAR };
    if (count <= FAR)
        return;
    for (size_t i = 0; i < next[FAR].frame_count; i += 2)
        __builtin_prefetch(&next[FAR].frames[i]);
    for (size_t i = 0; i < next[NEAR].frame_count; i++) {
        __builtin_prefetch(next[NEAR].frames[i].function);
        __builtin_prefetch(next[NEAR].frames[i].file);
    }
}

static bool recall(struct source *base, struct answer *answer, size_t ticket, size_t worker)
{
    (void)worker;
    const struct index_source *source = (struct index_source *)base;
    if (ticket >= source->ahead.count)
        return false;
    const struct decoded *next = &source->ahead.items[ticket];
    prefetch_answers(next, source->ahead.count - ticket);
    if (next->frame_count == 0)
        return false;
    frames_start(&answer->frames, next->frames[0]);
    answer->frames.comp_dir = next->comp_dir;
    for (size_t i = 1; i < next->frame_count && frames_add_caller(&answer->frames, next->frames[i]);
         i++)
        continue;
    return true;
}

static bool find(struct source *base, struct answer *answer, size_t ticket)
{
    struct index_source *source = (struct index_source *)base;
    if (!recall(base, answer, ticket, MAIN_WORKER) &&
        !answer_reader_find(&source->reader, &source->block, answer,
                            source->gives_function_details)) {
        answer->frames.count = 0;
        answer->variable = (struct variable_extent){0};
        answer->reason = (struct reason){.kind = REASON_DAMAGED};
    }
    return true;
}

static void close_source(struct source *base)
{
    struct index_source *source = (struct index_source *)base;
    VEC_FREE(&source->ahead);
    arena_pool_free(&source->frames_ahead);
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
    static const struct source_methods methods = {.look_ahead = look_ahead,
                                                  .find = find,
                                                  .visit_rows = visit_rows,
                                                  .close = close_source,
                                                  .recall = recall,
                                                  .find_checksum = find_checksum};
    const struct index_file *file =
        info->answers_object ? index_file_of(info->answers_object) : NULL;
    if (!file)
        return NULL;
    struct index_source *source = memory_zeroed(1, sizeof *source);
    source->source = (struct source){&methods, .is_exhaustive = true};
    source->file = file;
    source->layout = &info->object->layout;
    source->gives_function_details = info->settings->gives_function_details;
    answer_reader_open(&source->reader, file);
    return &source->source;
}

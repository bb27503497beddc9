#include "source/ahead.h"

#include "base/sort.h"
#include "base/threads.h"

#include <string.h>
#include <sys/param.h>

enum {
    THREADED_BATCH = 2048, /* positions; fewer do not repay a thread */
    POSITIONS_PER_TASK = 1024,
};

struct kept_answer {
    const char *comp_dir;
    const struct frame *frames;
    const struct function_details *details; /* or NULL */
    size_t frame_count;                     /* 0 if it was not kept */
};

struct finding_job {
    struct answers_ahead *ahead;
    const struct batch *batch;
    keyed_vec order;
    bool keeps_details;
    answer_finder *find;
    void *context;
};

/* True if a kept_answer can hold all of the answer, its outermost frame included. */
static bool is_plain_and_whole(const struct answer *answer)
{
    const struct frames *frames = &answer->frames;
    return answer->reason.kind == REASON_NONE && !answer->variable.is_variable &&
           frames->count > 0 && !frames->items[frames->count - 1].inlined;
}

static void find_some(void *context, size_t task, size_t worker)
{
    const struct finding_job *job = context;
    struct arena *arena = arena_pool_get(&job->ahead->arenas, worker);
    struct answer answer;
    struct frames *frames = &answer.frames;
    frames->selection = FRAMES_ALL;
    for (size_t i = task * POSITIONS_PER_TASK;
         i < MIN((task + 1) * POSITIONS_PER_TASK, job->order.count); i++) {
        size_t ticket = (size_t)job->order.items[i].value;
        answer.position = job->batch->positions[ticket];
        answer.reason.kind = REASON_NONE;
        answer.variable.is_variable = false;
        frames->count = 0;
        if (!job->find(job->context, &answer, worker) || !is_plain_and_whole(&answer))
            continue;
        job->ahead->kept.items[ticket] = (struct kept_answer){
            frames->comp_dir, VEC_COPY(frames, arena),
            job->keeps_details
                ? arena_copy(arena, frames->details, frames->count, sizeof *frames->details)
                : NULL,
            frames->count};
        job->batch->is_claimed[ticket] = true;
    }
}

void answers_ahead_find(struct answers_ahead *ahead, const struct batch *batch, bool keeps_details,
                        answer_finder *find, void *context)
{
    if (ahead->kept.count > 0)
        arena_pool_free(&ahead->arenas);
    ahead->kept.count = 0;
    size_t count = batch->count;
    if (count < THREADED_BATCH)
        return;

    struct finding_job job = {ahead, batch, {0}, keeps_details, find, context};
    VEC_RESERVE(&job.order, count);
    for (size_t i = 0; i < count; i++)
        if (!batch->is_claimed[i])
            job.order.items[job.order.count++] =
                (struct keyed){position_flat_address(batch->positions[i]), i};
    sort_keyed(job.order.items, job.order.count);
    VEC_RESERVE(&ahead->kept, count);
    ahead->kept.count = count;
    memset(ahead->kept.items, 0, count * sizeof *ahead->kept.items);
    parallel_for(howmany(job.order.count, POSITIONS_PER_TASK), true, find_some, &job);
    VEC_FREE(&job.order);
}

/* Prefetches the frames FAR entries ahead, and then their names NEAR entries ahead. */
static void prefetch_answers(const struct kept_answer *next, size_t count)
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

bool answers_ahead_recall(const struct answers_ahead *ahead, struct answer *answer, size_t ticket)
{
    if (ticket >= ahead->kept.count)
        return false;
    const struct kept_answer *kept = &ahead->kept.items[ticket];
    prefetch_answers(kept, ahead->kept.count - ticket);
    if (kept->frame_count == 0)
        return false;
    struct frames *frames = &answer->frames;
    frames_start(frames, kept->frames[0]);
    frames->comp_dir = kept->comp_dir;
    for (size_t i = 1; i < kept->frame_count && frames_add_caller(frames, kept->frames[i]); i++)
        continue;
    if (kept->details)
        memcpy(frames->details,
               kept->details + (frames->selection == FRAMES_OUTERMOST ? kept->frame_count - 1 : 0),
               frames->count * sizeof *frames->details);
    return true;
}

void answers_ahead_free(struct answers_ahead *ahead)
{
    VEC_FREE(&ahead->kept);
    arena_pool_free(&ahead->arenas);
}

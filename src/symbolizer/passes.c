#include "symbolizer/passes.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/settings.h"
#include "base/vec.h"
#include "changes/stamps.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "symbolizer/client.h"
#include "symbolizer/request.h"

#include <stdbool.h>
#include <string.h>

enum {
    CHECK_INTERVAL = 512 << 10,    /* in bytes of results, which stay in the processor's cache */
    EARLY_RESULT_LIMIT = 64 << 20, /* Beyond this, a pass ends at the first query that must wait. */
};

/* The size of a result without its arrays, which come last and are mostly unused. */
#define HEAD_SIZE offsetof(struct result, answer.frames.items)

/* A copy of a result with no pointer into its module, which may be overwritten or closed before the
 * result is handed over. */
struct held_result {
    const struct problem *refusal; /* If it is set, it replaces the answer. */
    struct frame *frames;
    struct function_details *details;  /* or NULL */
    struct source_checksum *checksums; /* or NULL */
    struct binary_summary binary;
    struct section section;
    char head[HEAD_SIZE];
};

/* Copies the head and all that it points to. The result is left pointing at the copies. */
static void copy_head(struct result *result, struct held_result *held, struct arena *arena)
{
    struct answer *answer = &result->answer;
    if (result->binary) {
        held->binary = *result->binary;
        result->binary = &held->binary;
    }
    if (answer->position.section) {
        held->section = *answer->position.section;
        answer->position.section = &held->section;
    }
    if (result->problem)
        result->problem = problem_copy(result->problem, arena);
    if (result->mapped) /* Its path lasts as long as the process. */
        result->mapped = arena_copy(arena, result->mapped, 1, sizeof *result->mapped);
    if (result->doubt) /* It is about the main file, which stays open. */
        result->doubt = arena_copy(arena, result->doubt, 1, sizeof *result->doubt);
    if (answer->frames.count == 0)
        answer->frames.comp_dir = NULL;

    const char **strings[] = {&held->binary.path,        &held->section.name,
                              &result->variable.name,    &result->variable.file,
                              &answer->reason.file_name, &answer->reason.build_id,
                              &answer->frames.comp_dir};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = arena_copy_or_null(arena, *strings[i]);
    memcpy(held->head, result, HEAD_SIZE);
}

static struct held_result *hold_result(struct result *result, const struct settings *settings,
                                       struct arena *arena)
{
    struct held_result *held = ARENA_NEW(arena, struct held_result);
    copy_head(result, held, arena);
    const struct frames *frames = &result->answer.frames;
    held->frames = VEC_COPY(frames, arena);
    for (struct frame *frame = held->frames; frame < held->frames + frames->count; frame++) {
        frame->function = arena_copy_or_null(arena, frame->function);
        frame->file = arena_copy_or_null(arena, frame->file);
    }
    if (settings->gives_source_checksums)
        held->checksums =
            arena_copy(arena, result->checksums, frames->count, sizeof *held->checksums);
    if (settings->gives_function_details)
        held->details = arena_copy(arena, frames->details, frames->count, sizeof *held->details);
    for (size_t i = 0; held->details && i < frames->count; i++) {
        held->details[i].source_name = arena_copy_or_null(arena, held->details[i].source_name);
        held->details[i].file = arena_copy_or_null(arena, held->details[i].file);
    }
    return held;
}

/* The result points into the held copy, and lasts only as long. */
static void restore_result(struct result *result, const struct held_result *held)
{
    memcpy(result, held->head, HEAD_SIZE);
    struct frames *frames = &result->answer.frames;
    if (held->refusal) {
        result->binary = NULL;
        result->problem = held->refusal;
        result->variable = (struct variable_description){0};
        frames->count = 0;
    }
    for (size_t i = 0; i < frames->count; i++) {
        frames->items[i] = held->frames[i];
        if (held->checksums)
            result->checksums[i] = held->checksums[i];
        if (held->details)
            frames->details[i] = held->details[i];
    }
}

struct run {
    struct passes *passes;
    struct request_maker maker;
    const struct client *client;
    struct request *requests;
    struct held_result **held;
    size_t count;
    size_t delivered, checked;
    bool is_later_pass; /* The caller begins the first pass, and may have used up its room. */
};

static bool may_run_ahead(const struct run *run)
{
    return arena_size(&run->passes->early) < EARLY_RESULT_LIMIT;
}

/* Makes the requests that fit in this pass, and returns the index at which it stopped. To guarantee
 * progress, the first request of a later pass is never deferred, even if its module has no room. */
static size_t make_requests(struct run *run)
{
    for (size_t i = run->delivered; i < run->count; i++) {
        struct request *request = &run->requests[i];
        if (run->held[i]) {
            request->module = NULL;
            continue;
        }
        run->maker.make(run->maker.context, i, request);
        request->has_no_room &= i > run->delivered || !run->is_later_pass;
        if (request->has_no_room && !may_run_ahead(run))
            return i;
        if (module_set_is_crowded(run->passes->locator->modules))
            return i + 1;
    }
    return run->count;
}

/* Rechecks the files of the results before `end`, and delivers those that are next in input
 * order. */
static bool deliver(struct run *run, size_t end, struct error *error)
{
    struct passes *passes = run->passes;
    struct locator *locator = passes->locator;
    struct answerer *answerer = passes->answerer;
    passes->check_count++;
    for (; run->checked < end; run->checked++) {
        struct module *module = run->requests[run->checked].module;
        if (module && module->last_check != passes->check_count) {
            module->last_check = passes->check_count;
            module_check(module);
        }
        struct held_result *held = run->held[run->checked];
        if (!held || !module || !module->is_overwritten)
            continue;
        const struct problem *problem =
            PROBLEM(PROBLEM_OVERWRITTEN, .subject = module_overwritten_path(module));
        if (module == locator->main && !locator->options->reads_logs)
            return error_keep(error, problem);
        held->refusal = problem_copy(problem, &passes->early);
    }

    for (; run->delivered < end && run->held[run->delivered]; run->delivered++) {
        restore_result(&answerer->result, run->held[run->delivered]);
        run->client->receive(run->client->context, run->delivered, &answerer->result);
    }
    arena_reset(&passes->next_up);
    return true;
}

static bool run_pass(struct run *run, struct error *error)
{
    struct passes *passes = run->passes;
    struct locator *locator = passes->locator;
    struct answerer *answerer = passes->answerer;
    if (run->is_later_pass)
        locator_begin_pass(locator);
    size_t end = make_requests(run);
    answerer_look_ahead(answerer, run->requests + run->delivered, end - run->delivered,
                        run->client->may_ask_again || end < run->count);

    if (locator->main && run->client->may_ask_again)
        stamps_take_checksums(&locator->main->stamps);

    bool is_early = false;
    size_t next = run->checked = run->delivered;
    for (; next < end && (!is_early || may_run_ahead(run)); next++) {
        is_early |= run->requests[next].has_no_room;
        if (run->held[next] || run->requests[next].has_no_room)
            continue;
        answerer_answer(answerer, &run->requests[next]);
        run->held[next] = hold_result(&answerer->result, &locator->options->settings,
                                      is_early ? &passes->early : &passes->next_up);
        if (arena_size(&passes->next_up) > CHECK_INTERVAL && !deliver(run, next + 1, error))
            return false;
    }
    return deliver(run, next, error);
}

bool passes_run(struct passes *passes, size_t count, struct request_maker maker,
                const struct client *client, struct error *error)
{
    VEC_RESERVE(&passes->requests, count);
    VEC_RESERVE(&passes->held, count);
    for (size_t i = 0; i < count; i++)
        passes->held.items[i] = NULL;

    struct run run = {passes,        maker, client, passes->requests.items, passes->held.items,
                      .count = count};
    bool succeeded = true;
    for (; succeeded && run.delivered < count; run.is_later_pass = true) {
        succeeded = run_pass(&run, error);
        arena_reset(&passes->locator->arena);
    }
    arena_reset(&passes->locator->arena);
    arena_free(&passes->early);
    return succeeded;
}

void passes_free(struct passes *passes)
{
    VEC_FREE(&passes->requests);
    VEC_FREE(&passes->held);
    arena_free(&passes->next_up);
}

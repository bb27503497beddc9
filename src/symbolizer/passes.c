/* Answers queries that can be for any file. Two things set them apart from those for one fixed
 * file.
 *
 * A file may be overwritten at any moment, and that must cost only its own answers. So results are
 * copied out of their modules, and handed over once the files have been checked again.
 *
 * The modules may not all fit in memory. Then each pass answers all the queries for those that do,
 * so that a module is opened about once a run, whatever the order of the queries. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/compiler.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/settings.h"
#include "base/vec.h"
#include "locate/watch.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "symbolizer/request.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>
#include <string.h>

enum {
    CHECK_INTERVAL = 512 << 10,    /* in bytes of results, which stay in the processor's cache */
    EARLY_RESULT_LIMIT = 64 << 20, /* Beyond this, a pass ends at the first query that must wait. */
};

/* All of a result but its arrays, which come last and are mostly unused. */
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
    struct symbolizer *symbolizer;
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
    return arena_size(&run->symbolizer->passes.early) < EARLY_RESULT_LIMIT;
}

/* Makes the requests that fit in this pass, and returns the index at which it stopped. The first
 * request of a later pass never waits, even if its module has no room, so that the run ends. */
static size_t make_requests(struct run *run)
{
    struct module_set *modules = run->symbolizer->modules;
    for (size_t i = run->delivered; i < run->count; i++) {
        struct request *request = &run->requests[i];
        if (run->held[i]) {
            request->module = NULL;
            continue;
        }
        size_t deferrals = module_set_deferral_count(modules);
        run->maker.make(run->maker.context, i, request);
        if ((i > run->delivered || !run->is_later_pass) &&
            module_set_deferral_count(modules) > deferrals)
            *request = (struct request){.must_wait = true};
        if (request->must_wait && !may_run_ahead(run))
            return i;
    }
    return run->count;
}

/* Checks the files behind the results before `end`, and hands over those whose turn has come. */
static bool deliver(struct run *run, size_t end, struct error *error)
{
    struct symbolizer *symbolizer = run->symbolizer;
    struct passes *passes = &symbolizer->passes;
    passes->check_count++;
    for (; run->checked < end; run->checked++) {
        struct module *module = run->requests[run->checked].module;
        const char *path = module ? module->path : NULL;
        if (module && module->last_check != passes->check_count) {
            module->last_check = passes->check_count;
            module_check(module, &path);
        }
        struct held_result *held = run->held[run->checked];
        if (!held || !module || !module->is_overwritten)
            continue;
        const struct problem *problem = PROBLEM(PROBLEM_OVERWRITTEN, .subject = path);
        if (module == symbolizer->main && !symbolizer->options->reads_logs)
            return error_keep(error, problem);
        held->refusal = problem_copy(problem, &passes->early);
    }

    for (; run->delivered < end && run->held[run->delivered]; run->delivered++) {
        restore_result(&symbolizer->result, run->held[run->delivered]);
        run->client->receive(run->client->context, run->delivered, &symbolizer->result);
    }
    arena_reset(&passes->next_up);
    return true;
}

void passes_begin(struct symbolizer *symbolizer)
{
    symbolizer->passes.number++;
    struct found_module main = module_set_begin_pass(symbolizer->modules);
    struct error error;
    symbolizer->main_problem = main.problem;
    if (main.module && !symbolizer_set_main(symbolizer, main.module, &error))
        symbolizer->main_problem = problem_copy(&error.problem, &symbolizer->arena);
    if (symbolizer->main_problem)
        symbolizer->main = NULL;
}

static bool run_pass(struct run *run, struct error *error)
{
    struct symbolizer *symbolizer = run->symbolizer;
    struct passes *passes = &symbolizer->passes;
    if (run->is_later_pass)
        passes_begin(symbolizer);
    size_t end = make_requests(run);
    requests_look_ahead(symbolizer, run->requests + run->delivered, end - run->delivered);

    if (symbolizer->main && run->client->may_ask_again)
        watched_files_take_checksums(&symbolizer->main->files);

    bool is_early = false;
    size_t next = run->checked = run->delivered;
    for (; next < end && (!is_early || may_run_ahead(run)); next++) {
        is_early |= run->requests[next].must_wait;
        if (run->held[next] || run->requests[next].must_wait)
            continue;
        request_answer(symbolizer, &run->requests[next]);
        run->held[next] = hold_result(&symbolizer->result, &symbolizer->options->settings,
                                      is_early ? &passes->early : &passes->next_up);
        if (arena_size(&passes->next_up) > CHECK_INTERVAL && !deliver(run, next + 1, error))
            return false;
    }
    return deliver(run, next, error);
}

bool passes_run(struct symbolizer *symbolizer, size_t count, struct request_maker maker,
                const struct client *client, struct error *error)
{
    struct passes *passes = &symbolizer->passes;
    VEC_RESERVE(&symbolizer->requests, count);
    VEC_RESERVE(&passes->held, count);
    for (size_t i = 0; i < count; i++)
        passes->held.items[i] = NULL;

    struct run run = {symbolizer,         maker,         client, symbolizer->requests.items,
                      passes->held.items, .count = count};
    bool succeeded = true;
    for (; succeeded && run.delivered < count; run.is_later_pass = true) {
        succeeded = run_pass(&run, error);
        arena_reset(&symbolizer->arena);
    }
    arena_reset(&symbolizer->arena);
    arena_free(&passes->early);
    return succeeded;
}

void passes_free(struct passes *passes)
{
    VEC_FREE(&passes->held);
    arena_free(&passes->next_up);
}

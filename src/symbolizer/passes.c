/* Answers queries that can be for any file. Two things set them apart from those for one fixed
 * file.
 *
 * A file may be overwritten at any moment, and that must cost only its own answers. So results are
 * copied out of their modules, and handed over once the files have been checked again.
 *
 * The modules may not all fit in memory. Then each pass answers all the queries for those that do,
 * so that a module is opened about once a run, whatever the order of the queries. */
#include "base/arena.h"
#include "base/problem.h"
#include "base/vec.h"
#include "locate/watch.h"
#include "symbolizer/held_result.h"
#include "symbolizer/module.h"
#include "symbolizer/module_set.h"
#include "symbolizer/request.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    CHECK_INTERVAL = 512 << 10,    /* in bytes of results, which stay in the processor's cache */
    EARLY_RESULT_LIMIT = 64 << 20, /* Beyond this, a pass ends at the first query that must wait. */
};

struct run {
    struct symbolizer *symbolizer;
    struct request_maker maker;
    const struct client *client;
    struct request *requests;
    struct held_result **held;
    size_t count;
    size_t delivered, checked;
    bool has_own_pass;
};

static bool may_run_ahead(const struct run *run)
{
    return arena_size(&run->symbolizer->passes.early) < EARLY_RESULT_LIMIT;
}

/* Makes the requests that fit in this pass, and returns the index at which it stopped. The first
 * must do without a module that has no room in a pass of its own. */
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
        if ((i > run->delivered || !run->has_own_pass) &&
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
        if (!module || !module->is_overwritten)
            continue;
        const struct problem *problem = PROBLEM(PROBLEM_OVERWRITTEN, .subject = path);
        if (module == symbolizer->main && !symbolizer->options->reads_logs)
            return error_keep(error, problem);
        held_result_refuse(run->held[run->checked], problem_copy(problem, &passes->early));
    }

    for (; run->delivered < end && run->held[run->delivered]; run->delivered++) {
        result_restore(&symbolizer->result, run->held[run->delivered]);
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
    if (run->has_own_pass)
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
        run->held[next] = result_hold(&symbolizer->result, &symbolizer->options->settings,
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
    bool is_sound = true;
    for (; is_sound && run.delivered < count; run.has_own_pass = true) {
        is_sound = run_pass(&run, error);
        arena_reset(&symbolizer->arena);
    }
    arena_reset(&symbolizer->arena);
    arena_free(&passes->early);

    return is_sound;
}

void passes_free(struct passes *passes)
{
    VEC_FREE(&passes->held);
    arena_free(&passes->next_up);
}

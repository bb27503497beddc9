#include "symbolizer/symbolizer.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/threads.h"
#include "base/vec.h"
#include "cache/writer.h"
#include "changes/pacer.h"
#include "changes/stamps.h"
#include "debug_files/apple.h"
#include "format/object.h"
#include "indexer/save.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "process/process.h"
#include "search/file_search.h"
#include "search/file_tree.h"
#include "search/guard.h"
#include "source/resolver.h"
#include "symbolizer/drafts.h"
#include "symbolizer/frames.h"
#include "symbolizer/passes.h"
#include "symbolizer/request.h"
#include "symbolizer/result.h"
#include "symbolizer/reverse.h"
#include "symbolizer/source_files.h"
#include "symbols/symbols.h"
#include "traces/judge.h"

enum {
    LONG_BATCH = 64,      /* A batch this long has its files checked again afterwards. */
    HUGE_BATCH = 1 << 15, /* A thread warms up the resolver while its requests are made. */
    ROWS_PER_BATCH = 1 << 17,
};

struct symbolizer {
    const struct symbolizer_options *options;
    struct search_options search;
    struct file_guard *guard;      /* or NULL */
    struct source_finder *sources; /* NULL unless the settings ask for checksums */
    struct judge *judge;           /* NULL until a log is read */
    struct pacer pacer;
    struct helper helper;
    VEC(struct request) requests; /* for a fixed main file */
    struct locator locator;
    struct passes passes;
    struct answerer answerer;
};

static bool open_main_and_process(struct symbolizer *symbolizer, struct error *error)
{
    const struct symbolizer_options *options = symbolizer->options;
    if (options->file || options->build_id) {
        struct module *module =
            module_set_open_main(symbolizer->locator.modules, options->file, options->build_id,
                                 options->reads_logs ? MODULE_FOLLOWS_FILES : MODULE_FIXED, error);
        if (!module || !locator_set_main(&symbolizer->locator, module, error))
            return false;
    }
    for (size_t i = 0; i < options->settings.other_binaries.count; i++) {
        struct module_name name = {OWNER_LOCAL_FILE,
                                   .path = options->settings.other_binaries.items[i]};
        struct found_module found = module_set_find(symbolizer->locator.modules, &name);
        if (!found.module && !found.has_no_room) {
            error_keep(error, found.problem);
            return false;
        }
    }
    if (options->kallsyms && !kernel_addresses_open(&symbolizer->locator.kernel, options->kallsyms,
                                                    &options->settings, error))
        return false;
    if (options->process.kind == PROCESS_NONE)
        return true;
    symbolizer->locator.process = process_open(&options->process, &options->settings.log, error);
    return symbolizer->locator.process != NULL;
}

static bool has_one_fixed_module(const struct symbolizer_options *options)
{
    return (options->file || options->build_id) && !options->reads_logs && !options->kallsyms &&
           options->process.kind == PROCESS_NONE;
}

/* Saved maps and cores are as untrusted as logs, so they get the guard too. */
static void prepare_searches(struct symbolizer *symbolizer)
{
    const struct symbolizer_options *options = symbolizer->options;
    const struct settings *settings = &options->settings;
    if (options->reads_logs || options->process.path)
        symbolizer->guard = file_guard_create(settings);
    struct stat report;
    if (options->process.path && stat(options->process.path, &report) == 0)
        file_guard_add_report(symbolizer->guard, &report);

    symbolizer->search =
        (struct search_options){settings, .guard = symbolizer->guard, .pacer = &symbolizer->pacer};
    if (settings->search_directories.count > 0)
        symbolizer->search.tree = file_tree_create((struct tree_options){
            settings->search_directories.items, settings->search_directories.count,
            TREE_ENTRY_LIMIT, symbolizer->guard, &settings->log, &symbolizer->pacer});
}

struct symbolizer *symbolizer_open(const struct symbolizer_options *options, struct error *error)
{
    /* Most of an answer's frames are never used, and untouched pages cost nothing. */
    struct symbolizer *symbolizer = pages_reserve(sizeof *symbolizer);
    symbolizer->options = symbolizer->locator.options = symbolizer->answerer.options = options;
    symbolizer->passes.locator = &symbolizer->locator;
    symbolizer->passes.answerer = &symbolizer->answerer;
    prepare_searches(symbolizer);
    symbolizer->locator.modules = module_set_create(symbolizer->search);
    if (options->settings.gives_source_checksums)
        symbolizer->sources = source_finder_create(symbolizer->search);
    if (!has_one_fixed_module(options))
        images_expect_truncation();
    symbolizer->locator.section = NO_SECTION;
    symbolizer->answerer.result.answer.frames.selection = options->selection;
    if (open_main_and_process(symbolizer, error))
        return symbolizer;
    symbolizer_close(symbolizer);
    return NULL;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    passes_free(&symbolizer->passes);
    VEC_FREE(&symbolizer->requests);
    judge_free(symbolizer->judge);
    VEC_FREE(&symbolizer->answerer.positions);
    arena_free(&symbolizer->locator.arena);
    kernel_addresses_close(&symbolizer->locator.kernel);
    process_close(symbolizer->locator.process);
    module_set_free(symbolizer->locator.modules);
    source_finder_free(symbolizer->sources);
    file_tree_free(symbolizer->search.tree);
    file_guard_free(symbolizer->guard);
    pages_release(symbolizer, sizeof *symbolizer);
}

const char *symbolizer_main_path(const struct symbolizer *symbolizer)
{
    return symbolizer->locator.main ? symbolizer->locator.main->path : NULL;
}

const struct layout *symbolizer_main_layout(const struct symbolizer *symbolizer)
{
    return symbolizer->locator.main ? module_layout(symbolizer->locator.main) : NULL;
}

bool symbolizer_main_is_kernel(const struct symbolizer *symbolizer)
{
    return module_set_main_is_kernel(symbolizer->locator.modules);
}

void symbolizer_add_log(struct symbolizer *symbolizer, const struct stat *log)
{
    file_guard_add_report(symbolizer->guard, log);
}

/* An overwritten main file is not opened again, as the client would get answers from two builds. */
static bool check_main_files(struct symbolizer *symbolizer, struct error *error)
{
    struct module *module = symbolizer->locator.main;
    return module_check(module) != FILE_OVERWRITTEN ||
           error_set(error, PROBLEM_OVERWRITTEN, .subject = module_overwritten_path(module));
}

static void answer_in_turn(struct symbolizer *symbolizer, size_t first, const struct client *client)
{
    for (size_t i = 0; i < symbolizer->requests.count; i++) {
        answerer_answer(&symbolizer->answerer, &symbolizer->requests.items[i]);
        client->receive(client->context, first + i, &symbolizer->answerer.result);
    }
}

/* Answers the requests for a fixed main file, and forgets them. `first` is the client's index for
 * the first of them. */
static bool answer_batch(struct symbolizer *symbolizer, size_t first, const struct client *client,
                         struct error *error)
{
    size_t count = symbolizer->requests.count;
    bool succeeded = check_main_files(symbolizer, error);
    if (succeeded) {
        answerer_look_ahead(&symbolizer->answerer, symbolizer->requests.items, count,
                            client->may_ask_again);
        if (client->may_ask_again)
            stamps_take_checksums(&symbolizer->locator.main->stamps);
        if (!drafts_run(&symbolizer->answerer,
                        (struct request_batch){symbolizer->locator.main, symbolizer->requests.items,
                                               count, first},
                        client))
            answer_in_turn(symbolizer, first, client);
        if (client->may_ask_again) /* Cover the files that the look-ups have opened. */
            stamps_take_checksums(&symbolizer->locator.main->stamps);
        bool needs_check = count >= LONG_BATCH || symbolizer->locator.main->stamps.uses_split_file;
        succeeded = !needs_check || check_main_files(symbolizer, error);
    }
    symbolizer->requests.count = 0;
    arena_free(&symbolizer->locator.arena);
    return succeeded;
}

static void warm_up(void *resolver)
{
    resolver_warm_up(resolver);
}

static bool run_for_fixed_module(struct symbolizer *symbolizer, const struct client *client,
                                 struct error *error)
{
    struct module *module = symbolizer->locator.main;
    VEC_RESERVE(&symbolizer->requests, symbolizer->locator.query_count);
    symbolizer->requests.count = symbolizer->locator.query_count;
    if (symbolizer->requests.count >= HUGE_BATCH) {
        symbols_expect(module_symbols(module), symbolizer->requests.count);
        helper_start(&symbolizer->helper, HELPER_SPARE_PROCESSOR, warm_up, module_resolver(module));
    }
    for (size_t i = 0; i < symbolizer->requests.count; i++) {
        struct query query;
        client->ask(client->context, i, &query);
        request_make(&symbolizer->locator, &query, &symbolizer->requests.items[i]);
    }
    bool succeeded = answer_batch(symbolizer, 0, client, error);
    helper_finish(&symbolizer->helper);
    return succeeded;
}

/* Files may have changed since the last run. */
static void begin_run(struct symbolizer *symbolizer)
{
    pacer_begin_run(&symbolizer->pacer);
    if (symbolizer->locator.process)
        process_begin_run(symbolizer->locator.process);
}

struct asking {
    struct symbolizer *symbolizer;
    const struct client *client;
};

static void ask_client(void *context, size_t index, struct request *request)
{
    const struct asking *asking = context;
    struct query query;
    asking->client->ask(asking->client->context, index, &query);
    request_make(&asking->symbolizer->locator, &query, request);
}

static bool run_in_passes(struct symbolizer *symbolizer, size_t count, const struct client *client,
                          struct error *error)
{
    locator_begin_pass(&symbolizer->locator);
    return passes_run(&symbolizer->passes, count,
                      (struct request_maker){ask_client, &(struct asking){symbolizer, client}},
                      client, error);
}

static bool allow_for_touch(struct symbolizer *symbolizer, struct error *error)
{
    struct locator *locator = &symbolizer->locator;
    return symbolizer->options->reads_logs || !locator->main || locator->main->resolver ||
           locator_set_main(locator, module_set_reopen_touched_main(locator->modules), error);
}

bool symbolizer_run(struct symbolizer *symbolizer, size_t count, const struct client *client,
                    struct error *error)
{
    if (count == 0)
        return true;
    symbolizer->locator.query_count = count;
    if (!allow_for_touch(symbolizer, error))
        return false;
    bool is_fixed = has_one_fixed_module(symbolizer->options);
    if (is_fixed && !symbolizer->sources)
        return run_for_fixed_module(symbolizer, client, error);

    begin_run(symbolizer);
    bool succeeded = is_fixed ? run_for_fixed_module(symbolizer, client, error)
                              : run_in_passes(symbolizer, count, client, error);
    pacer_end_run(&symbolizer->pacer);
    return succeeded;
}

bool symbolizer_run_reports(struct symbolizer *symbolizer, const struct report_batch *batch,
                            const struct client *client, struct error *error)
{
    struct locator *locator = &symbolizer->locator;
    const struct symbolizer_options *options = symbolizer->options;
    if (!symbolizer->judge)
        symbolizer->judge = judge_create(
            (struct judge_options){locator->modules, locator->process, &options->settings.log,
                                   options->has_load_address, options->load_address});
    if (batch->frame_count == 0) { /* It may still have a build ID for earlier frames. */
        judge_reports(symbolizer->judge, batch);
        return true;
    }
    begin_run(symbolizer);
    module_set_begin_pass(locator->modules);
    kernel_addresses_name_frames(&locator->kernel, locator->modules, batch);
    const reading_vec *readings = judge_reports(symbolizer->judge, batch);
    locator->main = module_set_main(locator->modules).module;
    bool succeeded =
        frames_run(&symbolizer->passes, symbolizer->judge, batch, readings, client, error);
    pacer_end_run(&symbolizer->pacer);
    return succeeded;
}

struct source_excerpt symbolizer_excerpt(struct symbolizer *symbolizer, const struct result *result,
                                         size_t frame, unsigned radius)
{
    const struct frame *shown = &result->answer.frames.items[frame];
    if (!shown->file || shown->line == 0)
        return (struct source_excerpt){0};
    struct wanted_source wanted = {shown->file, result->checksums[frame], result->binary->path,
                                   result->binary->modified, result->binary->is_from_report};
    return source_finder_excerpt(symbolizer->sources, &wanted, shown, radius);
}

struct row_job {
    struct symbolizer *symbolizer;
    const struct layout *layout; /* that the rows are in */
    const struct client *client;
    struct error *error;
    size_t answered;
    bool succeeded;
};

static void answer_rows(struct row_job *job)
{
    size_t first = job->answered;
    job->answered += job->symbolizer->requests.count;
    job->succeeded = answer_batch(job->symbolizer, first, job->client, job->error);
}

static void add_row(void *context, struct section_offset row)
{
    struct row_job *job = context;
    struct symbolizer *symbolizer = job->symbolizer;
    uint32_t section = (uint32_t)layout_section_index(job->layout, row.section);
    bool is_wanted =
        symbolizer->locator.section == NO_SECTION || symbolizer->locator.section == section;
    /* A malformed index can list a row that lies in no section. */
    if (!job->succeeded || !is_wanted || !row.section->is_allocated ||
        row.offset >= row.section->size)
        return;
    request_for_row(&symbolizer->locator, section, row.offset, &VEC_PUSH(&symbolizer->requests));
    if (symbolizer->requests.count == ROWS_PER_BATCH)
        answer_rows(job);
}

bool symbolizer_list_rows(struct symbolizer *symbolizer, const struct client *client,
                          struct reason *reason, struct error *error)
{
    struct module *module = symbolizer->locator.main;
    module_verify(module);
    struct row_job job = {symbolizer, module_layout(module), client, error, .succeeded = true};
    *reason = resolver_visit_rows(module_resolver(module), add_row, &job);
    if (job.succeeded)
        answer_rows(&job);
    return job.succeeded;
}

bool symbolizer_run_reverse(struct symbolizer *symbolizer, const struct source_query *queries,
                            size_t count, const struct client *client, struct error *error)
{
    if (!allow_for_touch(symbolizer, error) || !check_main_files(symbolizer, error))
        return false;
    module_verify(symbolizer->locator.main);
    begin_run(symbolizer);
    find_code_ranges(&symbolizer->locator, &symbolizer->answerer, queries, count, client);
    pacer_end_run(&symbolizer->pacer);
    if (client->may_ask_again)
        stamps_take_checksums(&symbolizer->locator.main->stamps);
    return check_main_files(symbolizer, error);
}

struct problem symbolizer_explain_miss(const struct symbolizer *symbolizer, uint64_t address)
{
    return locator_explain_miss(&symbolizer->locator, address);
}

struct sought_symbol {
    struct module *module;
    struct symbol_query query;
    bool is_found;
};

static struct module *seek_symbol(void *context)
{
    struct sought_symbol *sought = context;
    struct symbol_choice choice;
    sought->is_found = symbols_choose(module_symbols(sought->module), &sought->query, &choice);
    return sought->module;
}

bool symbolizer_has_symbol(struct symbolizer *symbolizer, const char *name)
{
    struct sought_symbol sought = {symbolizer->locator.main, .query.name = name};
    if (sought.module)
        module_ask(seek_symbol, &sought);
    return sought.is_found;
}

bool symbolizer_write_index(struct symbolizer *symbolizer, const char *path,
                            struct reason *shortfall, struct error *error)
{
    return index_save(module_resolver(symbolizer->locator.main), path, shortfall, error);
}

bool symbolizer_fill_cache(struct symbolizer *symbolizer, bool is_in_background,
                           struct error *error)
{
    const struct module *module = symbolizer->locator.main;
    return cache_fill((struct object_name){module->path, module->architecture},
                      &module->context.search, is_in_background, error);
}

const char **symbolizer_target_names(const struct log_sink *log)
{
    return object_target_names(log);
}

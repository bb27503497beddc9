#include "symbolizer/symbolizer.h"

#include "base/arena.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/object.h"
#include "index/cache/writer.h"
#include "index/save.h"
#include "process/process.h"
#include "source/resolver.h"
#include "symbolizer/module.h"
#include "symbolizer/module_set.h"
#include "symbolizer/query_address.h"
#include "symbolizer/request.h"
#include "symbols/symbols.h"

#include <hashtab.h>
#include <stdlib.h>

enum {
    LONG_BATCH = 64, /* It takes long enough for the files to be checked again afterwards. */
    ROWS_PER_BATCH = 1 << 17,
};

static bool fit_options_to_main(struct symbolizer *symbolizer, struct error *error)
{
    const struct symbolizer_options *options = symbolizer->options;
    const struct layout *layout = module_layout(symbolizer->main);
    const char *path = symbolizer->main->path;
    if (options->section) {
        const struct section *section = layout_find_section(layout, options->section);
        if (!section)
            return error_set(error, PROBLEM_NO_SUCH_SECTION, .subject = path,
                             .other = options->section);
        symbolizer->section = (uint32_t)layout_section_index(layout, section);
    }
    if (!options->has_load_address)
        return true;
    if (!layout->has_load_base)
        return error_set(error, PROBLEM_NOT_LOADABLE, .subject = path);
    symbolizer->load_base = layout->load_base;
    return options->load_address <= layout->address_mask ||
           error_set(error, PROBLEM_LOAD_ADDRESS_TOO_LARGE, .subject = path,
                     .number = options->load_address);
}

static bool open_owners(struct symbolizer *symbolizer, struct error *error)
{
    const struct symbolizer_options *options = symbolizer->options;
    if (options->file || options->build_id) {
        symbolizer->main =
            module_set_open_main(symbolizer->modules, options->file, options->build_id, error);
        if (!symbolizer->main || !fit_options_to_main(symbolizer, error))
            return false;
    }
    if (options->process.kind == PROCESS_NONE)
        return true;
    symbolizer->process = process_open(&options->process, error);
    return symbolizer->process != NULL;
}

struct symbolizer *symbolizer_open(const struct symbolizer_options *options, struct error *error)
{
    /* Most of an answer's frames are never used, and untouched pages cost nothing. */
    struct symbolizer *symbolizer = pages_reserve(sizeof *symbolizer);
    symbolizer->options = options;
    symbolizer->modules = module_set_create(&options->settings);
    symbolizer->section = NO_SECTION;
    symbolizer->result.answer.frames.selection = options->selection;
    if (open_owners(symbolizer, error))
        return symbolizer;
    symbolizer_close(symbolizer);
    return NULL;
}

void symbolizer_close(struct symbolizer *symbolizer)
{
    if (symbolizer->other_builds)
        htab_delete(symbolizer->other_builds);
    VEC_FREE(&symbolizer->requests);
    VEC_FREE(&symbolizer->positions);
    arena_free(&symbolizer->arena);
    process_close(symbolizer->process);
    module_set_free(symbolizer->modules);
    pages_release(symbolizer, sizeof *symbolizer);
}

struct module *symbolizer_main(const struct symbolizer *symbolizer)
{
    return symbolizer->main;
}

static void translate(struct symbolizer *symbolizer, const struct query *query,
                      struct request *request)
{
    bool followed_trampoline = symbolizer->follows_trampoline;
    struct query_address target;
    do {
        symbolizer->follows_trampoline = followed_trampoline;
        *request = (struct request){.section = NO_SECTION,
                                    .is_frame = query->is_frame,
                                    .is_variable = query->role == ROLE_VARIABLE};
        target = query->is_frame ? locate_frame(symbolizer, query, request)
                                 : locate_query(symbolizer, query, request);
    } while (module_must_retry(request->module));

    if (request->is_frame && request->notes && request->notes->problem)
        request->module = NULL;
    if (!request->module)
        return;
    const struct layout *layout = &request->module->object->layout;
    struct section_offset position = first_position_of(layout, target);
    request->is_by_address = target.kind == ADDRESS_LINKED;
    request->offset = position.section ? position.offset : as_linked(target);
    if (position.section)
        request->section = (uint32_t)layout_section_index(layout, position.section);
}

static struct keyed *sort_by_module(const struct request *requests, size_t count)
{
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){(uintptr_t)requests[i].module, i};
    sort_keyed(order, count);
    return order;
}

/* Tells each module all that it is about to be asked, and gives the requests their tickets. */
static void look_ahead(struct symbolizer *symbolizer)
{
    struct request *requests = symbolizer->requests.items;
    size_t count = symbolizer->requests.count;
    struct module *module = NULL;
    struct keyed *order = NULL; /* Most batches are for one module, and need none. */
    for (size_t i = 0; i < count && !order; i++) {
        if (!module)
            module = requests[i].module;
        else if (requests[i].module != module && requests[i].module)
            order = sort_by_module(requests, count);
    }

    VEC_RESERVE(&symbolizer->positions, count);
    struct section_offset *positions = symbolizer->positions.items;
    uint32_t ticket = 0;
    for (size_t i = 0; i < count; i++) {
        struct request *request = &requests[order ? order[i].value : i];
        if (!request->module || request->section == NO_SECTION)
            continue;
        if (request->module != module && ticket > 0) {
            resolver_look_ahead(module_resolver(module), positions, ticket);
            ticket = 0;
        }
        module = request->module;
        positions[ticket] = request_position(request);
        request->ticket = ticket++;
    }
    if (ticket > 0)
        resolver_look_ahead(module_resolver(module), positions, ticket);
    free(order);
}

/* Other modules are opened again if their files change. The main one is not, as a client would then
 * have answers from two builds. */
static bool check_main_files(struct symbolizer *symbolizer, struct error *error)
{
    const char *path =
        symbolizer->main ? watched_files_find_overwritten(&symbolizer->main->files) : NULL;
    return !path || error_set(error, PROBLEM_OVERWRITTEN, .subject = path);
}

/* Answers the requests, the first of which has this index for the client, and forgets them. */
static bool answer_batch(struct symbolizer *symbolizer, size_t first, const struct client *client,
                         struct error *error)
{
    size_t count = symbolizer->requests.count;
    bool is_sound = check_main_files(symbolizer, error);
    if (is_sound) {
        look_ahead(symbolizer);
        for (size_t i = 0; i < count; i++) {
            request_answer(symbolizer, &symbolizer->requests.items[i]);
            client->receive(client->context, first + i, &symbolizer->result);
        }
        is_sound = count < LONG_BATCH || check_main_files(symbolizer, error);
    }
    symbolizer->requests.count = 0;
    arena_free(&symbolizer->arena);
    module_set_trim(symbolizer->modules);
    return is_sound;
}

/* A batch ends early if it holds too many modules open. */
bool symbolizer_run(struct symbolizer *symbolizer, size_t count, const struct client *client,
                    struct error *error)
{
    symbolizer->query_count = count;
    VEC_RESERVE(&symbolizer->requests, count);
    for (size_t first = 0, next = 0; first < count; first = next) {
        do {
            struct query query;
            client->ask(client->context, next, &query);
            translate(symbolizer, &query, &symbolizer->requests.items[next - first]);
        } while (++next < count && !module_set_is_full(symbolizer->modules));
        symbolizer->requests.count = next - first;
        if (!answer_batch(symbolizer, first, client, error))
            return false;
    }
    return true;
}

struct row_job {
    struct symbolizer *symbolizer;
    const struct layout *layout; /* that the rows are in */
    const struct client *client;
    struct error *error;
    size_t answered;
    bool is_sound;
};

static void answer_rows(struct row_job *job)
{
    size_t first = job->answered;
    job->answered += job->symbolizer->requests.count;
    job->is_sound = answer_batch(job->symbolizer, first, job->client, job->error);
}

static void add_row(void *context, struct section_offset row)
{
    struct row_job *job = context;
    struct symbolizer *symbolizer = job->symbolizer;
    uint32_t section = (uint32_t)layout_section_index(job->layout, row.section);
    bool is_wanted = symbolizer->section == NO_SECTION || symbolizer->section == section;
    /* A malformed index can list a row that lies in no section. */
    if (!job->is_sound || !is_wanted || !row.section->is_allocated ||
        row.offset >= row.section->size)
        return;
    request_for_row(symbolizer, section, row.offset, &VEC_PUSH(&symbolizer->requests));
    if (symbolizer->requests.count == ROWS_PER_BATCH)
        answer_rows(job);
}

bool symbolizer_list_rows(struct symbolizer *symbolizer, const struct client *client,
                          struct reason *reason, struct error *error)
{
    struct module *module = symbolizer->main;
    module_verify(module);
    struct row_job job = {symbolizer, module_layout(module), client, error, .is_sound = true};
    *reason = resolver_visit_rows(module_resolver(module), add_row, &job);
    if (job.is_sound)
        answer_rows(&job);
    return job.is_sound;
}

bool symbolizer_has_symbol(struct symbolizer *symbolizer, const char *name)
{
    struct module *module = symbolizer->main;
    struct symbol_choice choice;
    bool is_found;
    do
        is_found = module && symbols_choose(module_symbols(module),
                                            &(struct symbol_query){.name = name}, &choice);
    while (module_must_retry(module));
    return is_found;
}

bool symbolizer_write_index(struct symbolizer *symbolizer, const char *path,
                            struct reason *shortfall, struct error *error)
{
    return index_save(module_resolver(symbolizer->main), path, shortfall, error);
}

bool symbolizer_fill_cache(struct symbolizer *symbolizer, bool is_in_background,
                           struct error *error)
{
    return cache_fill(symbolizer->main->path, &symbolizer->main->context->search, is_in_background,
                      error);
}

const char **symbolizer_target_names(const struct log_sink *log)
{
    return object_target_names(log);
}

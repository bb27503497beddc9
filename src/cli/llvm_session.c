#include "cli/llvm_session.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/c_string.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/explain.h"
#include "cli/input.h"
#include "cli/llvm_answer.h"
#include "cli/llvm_json.h"
#include "cli/llvm_options.h"
#include "cli/llvm_query.h"
#include "cli/llvm_text.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/query.h"
#include "symbolize/batch.h"
#include "symbolize/location.h"
#include "symbolize/module_cache.h"

#include <errno.h>
#include <libiberty.h>
#include <safe-ctype.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

struct llvm_session {
    struct llvm_options options;
    struct module_cache *cache;
    struct table problems; /* by the address of the cache's text */
    struct arena problem_arena;

    struct batch *batch;
    VEC(struct llvm_request) requests; /* parallel to the batch's */
    struct arena request_arena;

    struct llvm_answer answer;
    struct llvm_json json;
    struct output output;
};

/* Why a file has no module, once the user has been told. */
struct known_problem {
    uint64_t key;
    const char *text;
};

bool llvm_session_is_wanted(const char *program)
{
    return starts_with(lbasename(program), "llvm-symbolizer");
}

/* LLVM takes a build ID with an odd number of digits to lack a leading zero. */
static char *copy_name(const struct llvm_query *query, struct arena *arena)
{
    struct llvm_file file = query->file;
    bool lacks_digit = query->is_valid && file.is_build_id && file.length % 2 != 0;
    return arena_printf(arena, "%s%.*s", lacks_digit ? "0" : "", (int)file.length,
                        file.text ? file.text : "");
}

static void change_case(char *text, bool to_upper)
{
    for (; *text; text++)
        *text = (char)(to_upper ? TOUPPER(*text) : TOLOWER(*text));
}

/* Says on stderr what is wrong with a file, once. JSON has it in each answer instead. */
static const char *report_problem(struct llvm_session *session, const struct llvm_request *request,
                                  const char *problem)
{
    struct known_problem *known = table_intern(&session->problems, (uintptr_t)problem,
                                               &session->problem_arena, sizeof *known);
    if (known->text)
        return known->text;
    /* The cache's advice is in terms of addr2line's options. */
    if (request->query.file.is_build_id)
        problem = "could not find build ID";
    else if (session->options.common.search_directories.count == 0 &&
             access(request->module_name, R_OK) != 0)
        problem = strerror(errno);
    known->text = arena_copy_string(&session->problem_arena, problem);
    if (session->options.style != STYLE_JSON)
        diag_print("error: '%s': %s", request->module_name, known->text);
    return known->text;
}

static void forget_problems(struct llvm_session *session)
{
    table_free(&session->problems);
    arena_free(&session->problem_arena);
}

static void find_module(struct llvm_session *session, struct llvm_request *request)
{
    char *name = copy_name(&request->query, &session->request_arena);
    request->module_name = name;
    if (!request->query.is_valid)
        return;
    struct found_module found;
    if (request->query.file.is_build_id) {
        change_case(name, false);
        found = module_cache_find(session->cache, &(struct module_name){.build_id = name});
        change_case(name, true);
    } else {
        /* The client means the file on this machine, so that comes before any under --search. */
        found = module_cache_find(session->cache,
                                  &(struct module_name){.path = name, .local_path = name});
    }
    request->module = found.module;
    if (!found.module)
        request->problem = report_problem(session, request, found.problem);
}

static bool have_same_file(const struct llvm_query *a, const struct llvm_query *b)
{
    return a->is_valid && b->is_valid && a->file.is_build_id == b->file.is_build_id &&
           a->file.length == b->file.length &&
           memcmp(a->file.text, b->file.text, a->file.length) == 0;
}

static void explain(struct llvm_session *session, const struct llvm_request *request,
                    const struct answer *answer)
{
    const char *cause =
        explain_reason(&answer->reason, answer->place.section, &session->request_arena);
    if (cause) {
        output_flush(&session->output);
        diag_print("'%.200s': %s", request->line.text, cause);
    }
}

static void receive_answer(void *context, size_t index, const struct answer *answer)
{
    struct llvm_session *session = context;
    const struct llvm_request *request = &session->requests.items[index];
    llvm_answer_set(&session->answer, &session->options, request, answer);
    /* A client may end the session as soon as it has its answer, so the reason comes first. */
    if (session->options.common.explain && request->module && request->query.command != LLVM_FRAME)
        explain(session, request, answer);
    if (session->options.style == STYLE_JSON)
        llvm_json_print(&session->json, request, &session->answer);
    else
        llvm_text_print(&session->output, &session->options, request, &session->answer);
}

/* A batch is all the input that was waiting, so the next read may block: hence the flush. */
static void answer_batch(struct llvm_session *session)
{
    batch_run(session->batch, receive_answer, session);
    output_flush(&session->output);
    session->requests.count = 0;
    arena_free(&session->request_arena);
    if (module_cache_is_full(session->cache)) /* Only then can a trim free our keys. */
        forget_problems(session);
    module_cache_trim(session->cache);
}

static void add_line(struct llvm_session *session, struct line line)
{
    struct llvm_query query = llvm_query_parse(line, session->options.file);
    bool repeats_file =
        session->requests.count > 0 && have_same_file(&VEC_LAST(&session->requests).query, &query);
    struct llvm_request request =
        repeats_file ? VEC_LAST(&session->requests) : (struct llvm_request){0};
    request.line = line;
    request.query = query;
    if (!repeats_file)
        find_module(session, &request);
    VEC_PUSH(&session->requests) = request;

    bool needs_lookup = request.module && query.command != LLVM_FRAME;
    batch_add(session->batch, request.module,
              needs_lookup ? location_of_address(query.address - session->options.adjustment)
                           : (struct location){0});
    if (module_cache_is_full(session->cache))
        answer_batch(session);
}

static void answer_arguments(struct llvm_session *session, char **arguments, size_t count)
{
    bool is_json = session->options.style == STYLE_JSON;
    if (is_json)
        llvm_json_begin_list(&session->json);
    for (size_t i = 0; i < count; i++)
        add_line(session, (struct line){arguments[i], strlen(arguments[i])});
    answer_batch(session);
    if (is_json)
        llvm_json_end_list(&session->json);
    output_flush(&session->output);
}

static void answer_standard_input(struct llvm_session *session)
{
    struct input input;
    input_open_wide(&input, STDIN_FILENO);
    while (input_next_batch(&input)) {
        for (size_t i = 0; i < input.lines.count; i++)
            add_line(session, input.lines.items[i]);
        answer_batch(session);
    }
    input_close(&input);
}

void llvm_session_run(int argc, char **argv)
{
    struct llvm_session *session = pages_reserve(sizeof *session);
    llvm_options_parse(&session->options, argc, argv);
    const struct options *options = &session->options.common;
    session->cache = module_cache_create(&options->module, options->search_directories.items,
                                         options->search_directories.count);
    session->batch = batch_create(options->outermost ? FRAMES_OUTERMOST : FRAMES_ALL);
    session->json = (struct llvm_json){&session->output, .is_indented = options->format.pretty};
    output_init(&session->output);

    if (options->operand_count > 0)
        answer_arguments(session, options->operands, options->operand_count);
    else
        answer_standard_input(session);

    llvm_answer_free(&session->answer);
    VEC_FREE(&session->requests);
    batch_free(session->batch);
    forget_problems(session);
    module_cache_free(session->cache);
    llvm_options_free(&session->options);
    pages_release(session, sizeof *session);
}

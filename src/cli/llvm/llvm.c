/* The front end that emulates llvm-symbolizer. */
#include "base/arena.h"
#include "base/build_ids.h"
#include "base/c_string.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/front_ends.h"
#include "cli/input.h"
#include "cli/json.h"
#include "cli/llvm/markup.h"
#include "cli/llvm/options.h"
#include "cli/llvm/printer.h"
#include "cli/llvm/syntax.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/wording.h"
#include "symbolizer/symbolizer.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct llvm_session {
    struct llvm_options options;
    struct symbolizer *symbolizer;
    struct input input;
    VEC(struct llvm_query) queries; /* parallel to the lines */
    VEC(char) name;                 /* the buffer for name_of's result */
    struct llvm_printer printer;
};

/* Returns the path or the build ID as a string. LLVM takes an ID with an odd number of digits to
 * lack a leading zero, but a PDB's GUID and age are read as addr2line's --build-id reads them. */
static const char *name_of(struct llvm_session *session, const struct llvm_query *query,
                           bool in_upper_case)
{
    enum { SHA1_DIGITS = 40 };
    struct llvm_file file = query->file;
    VEC_RESERVE(&session->name, file.length + 2);
    char *name = session->name.items;
    copy_and_terminate(name, file.text ? file.text : "", file.length);
    if (!query->is_valid || !file.is_build_id)
        return name;
    if (file.length % 2 != 0) {
        struct arena arena = {0};
        const char *id =
            file.length + 1 == SHA1_DIGITS ? name : build_id_with_pdb_age(name, &arena);
        id = id == name ? arena_printf(&arena, "0%s", name) : id;
        copy_and_terminate(name, id, strlen(id));
        arena_free(&arena);
    }
    for (char *at = name; *at; at++)
        *at = (char)(in_upper_case ? TOUPPER(*at) : TOLOWER(*at));
    return name;
}

static void ask(void *context, size_t index, struct query *query)
{
    struct llvm_session *session = context;
    struct llvm_query *parsed = &session->queries.items[index];
    *parsed = llvm_query_parse(session->input.lines.items[index], session->options.file);
    *query = (struct query){0};
    if (!parsed->is_valid)
        return;

    query->owner = OWNER_LOCAL_FILE;
    const char *name = name_of(session, parsed, false);
    if (parsed->file.is_build_id)
        query->build_id = name;
    else
        query->file = name;
    if (parsed->command != LLVM_FRAME)
        query->form =
            session->options.has_relative_addresses ? FORM_RELATIVE_ADDRESS : FORM_FILE_ADDRESS;
    query->role = parsed->command == LLVM_DATA ? ROLE_VARIABLE : ROLE_EXACT;
    query->value = parsed->address - session->options.adjustment;
    /* Emscripten passes offsets in the file, and the code section's offset as the adjustment. */
    query->counts_as_dwarf = session->options.adjustment != 0;
}

/* Uses LLVM's words for a problem where it has any, as clients may match them. */
static const char *describe_problem(const struct llvm_query *query, const struct problem *problem,
                                    struct arena *arena)
{
    if (query->file.is_build_id)
        return "could not find build ID";
    return problem->error_number ? strerror(problem->error_number) : problem_text(problem, arena);
}

static void receive(void *context, size_t index, const struct result *result)
{
    struct llvm_session *session = context;
    const struct llvm_query *query = &session->queries.items[index];
    bool is_json = session->options.style == STYLE_JSON;
    struct arena arena = {0};
    struct llvm_exchange exchange = {
        .line = session->input.lines.items[index],
        .query = *query,
        .module_name = is_json || result->problem ? name_of(session, query, true) : "",
        .problem = result->problem ? describe_problem(query, result->problem, &arena) : NULL,
        .result = result,
    };
    if (result->is_new_problem && !is_json) /* JSON has it in each answer instead. */
        diag_print("error: '%s': %s", exchange.module_name, exchange.problem);

    /* A client may end the session as soon as it has its answer, so the reason comes first. */
    const char *cause =
        session->options.common.explain && result->binary && query->command != LLVM_FRAME
            ? reason_text(&result->answer.reason, result->answer.position.section, &arena)
            : NULL;
    if (cause) {
        output_flush(&session->printer.output);
        diag_print("'%.200s': %s", exchange.line.text, cause);
    }
    llvm_print(&session->printer, &exchange);
    arena_free(&arena);
}

static void answer_lines(struct llvm_session *session)
{
    size_t count = session->input.lines.count;
    VEC_RESERVE(&session->queries, count);
    struct error error;
    if (!symbolizer_run(session->symbolizer, count,
                        &(struct client){ask, receive, session,
                                         .may_ask_again = input_may_go_on(&session->input)},
                        &error))
        diag_fatal_problem(&error.problem);
}

static void answer_arguments(struct llvm_session *session, char **arguments, size_t count)
{
    bool is_json = session->options.style == STYLE_JSON;
    if (is_json)
        json_open(&session->printer.json, NULL, '[');
    input_take_arguments(&session->input, arguments, count);
    answer_lines(session);
    if (is_json)
        json_close(&session->printer.json, ']');
    output_flush(&session->printer.output);
}

/* A batch is all the input that was waiting, so the next read may block: hence the flush. */
static void answer_standard_input(struct llvm_session *session)
{
    input_open(&session->input, STDIN_FILENO, INPUT_PATHS);
    while (input_next_batch(&session->input)) {
        answer_lines(session);
        output_flush(&session->printer.output);
    }
}

void llvm_run(int argc, char **argv)
{
    struct llvm_session *session = memory_zeroed(1, sizeof *session);
    llvm_options_parse(&session->options, argc, argv);
    const struct options *options = &session->options.common;
    struct error error;
    session->symbolizer = symbolizer_open(&options->symbolizer, &error);
    if (!session->symbolizer)
        diag_fatal_problem(&error.problem);
    struct llvm_printer *printer = &session->printer;
    printer->options = &session->options;
    printer->json = (struct json){&printer->output, .is_indented = options->format.pretty};
    output_init(&printer->output);

    if (session->options.filters_markup)
        llvm_filter_markup(&session->options, session->symbolizer, &printer->output);
    else if (options->operand_count > 0)
        answer_arguments(session, options->operands, options->operand_count);
    else
        answer_standard_input(session);

    input_close(&session->input);
    VEC_FREE(&session->queries);
    VEC_FREE(&session->name);
    symbolizer_close(session->symbolizer);
    llvm_options_free(&session->options);
    free(session);
}

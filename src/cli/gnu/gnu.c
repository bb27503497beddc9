/* GNU's protocol: one answer for each address on the command line or on standard input. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/c_string.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/front_ends.h"
#include "cli/gnu/explain.h"
#include "cli/gnu/pasted.h"
#include "cli/gnu/syntax.h"
#include "cli/input.h"
#include "cli/json.h"
#include "cli/keep_alive.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/printer.h"
#include "cli/wording.h"
#include "symbolizer/symbolizer.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

/* A client that waits for each answer sends at most two lines: an address and an end marker. */
enum { EXCHANGE_LENGTH = 2 };

struct session {
    struct symbolizer *symbolizer;
    enum query_role role;
    uint64_t address_mask;
    bool explains_all;
    bool may_hint; /* stderr is a terminal, and no hint has been given yet. */
    /* A hint or JSON may give a reason. Unlike `may_hint`, it never changes. */
    bool may_explain;
    bool is_waited_for; /* The client seems to wait for these answers before it asks again. */
    /* Only perf gets a late answer byte by byte, as other clients may read once for each query. */
    enum { KEEP_ALIVE_SETTLED, KEEP_ALIVE_AWAITS_MARKER, KEEP_ALIVE_WANTED } keep_alive;
    bool warned_of_binary;

    struct input input; /* It has no lines under --all. */
    size_t first_line;  /* the index in `input.lines` of the current run's first query */
    struct pasted_frames pasted;
    VEC(char) symbol; /* of the latest query */
    struct symbol_warnings symbol_warnings;
    struct printer printer;
};

static void keep_client_waiting(struct session *session, uint64_t address)
{
    struct output *output = &session->printer.output;
    if (session->keep_alive == KEEP_ALIVE_WANTED) {
        output->keep_alive = keep_alive_open(session->printer.address_digits);
        session->keep_alive = KEEP_ALIVE_SETTLED;
    }
    if (output->keep_alive)
        keep_alive_begin(output->keep_alive, address & session->address_mask);
}

static void ask(void *context, size_t index, struct query *query)
{
    struct session *session = context;
    struct gnu_query parsed =
        gnu_query_parse(&session->input.lines.items[session->first_line + index]);
    *query = (struct query){.role = session->role, .value = parsed.number};
    if (parsed.kind == QUERY_ADDRESS) {
        query->form = FORM_RUN_TIME;
        if (session->is_waited_for && index == 0)
            keep_client_waiting(session, parsed.number);
    } else if (parsed.kind == QUERY_FILE_ADDRESS) {
        query->form = FORM_FILE_ADDRESS;
    } else if (parsed.kind == QUERY_SYMBOL) {
        VEC_RESERVE(&session->symbol, parsed.word_length + 1);
        copy_and_terminate(session->symbol.items, parsed.word, parsed.word_length);
        query->form = FORM_SYMBOL;
        query->symbol = session->symbol.items;
        query->symbol_size = parsed.size;
    } else if (parsed.kind == QUERY_MARKER) {
        if (session->keep_alive == KEEP_ALIVE_AWAITS_MARKER && *parsed.word == ',')
            session->keep_alive = KEEP_ALIVE_WANTED;
    } else if (parsed.kind == QUERY_BINARY && !session->warned_of_binary) {
        session->warned_of_binary = true;
        diag_print("warning: the input has NUL bytes; if it is UTF-16, convert it with: "
                   "iconv -f UTF-16 -t UTF-8");
    }
}

static void print_text(struct printer *printer, const struct result *result)
{
    struct output *output = &printer->output;
    bool pretty = printer->format.pretty;
    if (printer->format.addresses) {
        printer_address(printer, result->address);
        if (pretty)
            output_string(output, ": ");
        else
            output_string(output, "\n");
    }
    if (result->answer.frames.count > 0) {
        printer_text_frames(printer, result, NULL);
        return;
    }
    if (printer->format.functions)
        output_string(output, pretty ? "?? " : "??\n");
    output_string(output, "??:0\n");
}

static void print_json_failure(struct printer *printer, struct line *line,
                               const struct result *result)
{
    struct json *json = &printer->json;
    struct arena arena = {0};
    const struct reason *reason = &result->answer.reason;
    bool is_complete = !result->problem && reason->kind == REASON_NONE;
    const char *code =
        result->problem || !result->has_address ? "not-looked-up" : reason_code(reason);
    json_string_or_null(json_next(json, "reason"), is_complete ? NULL : code);
    json_string_or_null(json_next(json, "problem"),
                        is_complete ? NULL
                                    : explain_result(printer->symbolizer, line, result, &arena));
    arena_free(&arena);
}

static void print_json(struct printer *printer, struct line *line, const struct result *result)
{
    struct json *json = &printer->json;
    json_open(json, NULL, '{');
    if (line)
        json_string(json_next(json, "input"), line->text, line->length);
    else
        printer_json_address(printer, "input", &result->address);
    printer_json_address(printer, "address", result->has_address ? &result->address : NULL);
    if (result->mapped) {
        json_string_or_null(json_next(json, "module"), result->mapped->path);
        printer_json_address(printer, "module_address",
                             result->binary ? &result->mapped->file_address : NULL);
    }
    json_open(json, "frames", '[');
    printer_json_frames(printer, result);
    json_close(json, ']');
    print_json_failure(printer, line, result);
    json_close(json, '}');
}

/* True for a failure that a person would not expect, as opposed to a client's end marker. */
static bool is_surprising(const struct session *session, struct line *line,
                          const struct result *result)
{
    return !frames_have_line(&result->answer.frames) && line &&
           gnu_query_parse(line).kind != QUERY_MARKER && result->address != session->address_mask;
}

static void explain(struct session *session, struct line *line, const struct result *result)
{
    struct arena arena = {0};
    const char *cause = explain_result(session->symbolizer, line, result, &arena);
    if (cause) {
        /* On a terminal, the reason belongs under its answer. */
        output_flush(&session->printer.output);
        if (line)
            diag_print("'%.100s': %s", line->text, cause);
        else
            diag_print("0x%" PRIx64 ": %s", result->address, cause);
        session->may_hint = false;
    }
    arena_free(&arena);
}

static struct line *line_at(const struct session *session, size_t index)
{
    return session->input.lines.items ? &session->input.lines.items[session->first_line + index]
                                      : NULL;
}

static void print_result(struct printer *printer, struct line *line, const struct result *result)
{
    if (printer->format.json)
        print_json(printer, line, result);
    else
        print_text(printer, result);
}

static void receive(void *context, size_t index, const struct result *result)
{
    struct session *session = context;
    struct line *line = line_at(session, index);
    if (result->doubt && line)
        symbol_warnings_give(&session->symbol_warnings, symbolizer_main_layout(session->symbolizer),
                             line, result);
    print_result(&session->printer, line, result);
    if (session->explains_all || (session->may_hint && is_surprising(session, line, result)))
        explain(session, line, result);
}

/* Formats a result on any thread. One that may need a message on stderr is left to `receive`. */
static size_t draft(void *context, size_t index, const struct result *result, char *text,
                    size_t room)
{
    const struct session *session = context;
    if (result->doubt || (result->answer.reason.kind != REASON_NONE && session->may_explain))
        return 0;
    struct printer printer;
    printer_init_draft(&printer, &session->printer, text, room);
    print_result(&printer, line_at(session, index), result);
    return printer.output.has_overflowed ? 0 : printer.output.used;
}

static void publish(void *context, const char *text, size_t size)
{
    output_block(&((struct session *)context)->printer.output, text, size);
}

static struct client make_client(struct session *session, bool may_ask_again)
{
    return (struct client){
        ask, receive, session, may_ask_again, session->explains_all ? NULL : draft, publish};
}

static void answer_up_to(struct session *session, size_t end, struct client client)
{
    struct error error;
    client.may_ask_again |= end < session->input.lines.count;
    if (!symbolizer_run(session->symbolizer, end - session->first_line, &client, &error))
        diag_fatal_problem(&error.problem);
    session->first_line = end;
}

/* The lines are all the input that was waiting, so the next read may block: hence the flush. */
static void answer_lines(struct session *session)
{
    struct client client = make_client(session, input_may_go_on(&session->input));
    struct line *lines = session->input.lines.items;
    size_t count = session->input.lines.count;
    session->is_waited_for = client.may_ask_again && count <= EXCHANGE_LENGTH;
    session->first_line = 0;
    for (size_t i = 0; i < count && !session->input.is_plain; i++) {
        if (!pasted_frames_want(&session->pasted, &lines[i]) ||
            !pasted_frames_read(&session->pasted, lines[i]))
            continue;
        answer_up_to(session, i, client);
        session->first_line += pasted_frames_answer(&session->pasted, lines[i], &client);
    }
    answer_up_to(session, count, client);
    output_flush(&session->printer.output);
}

static void answer_all_rows(struct session *session)
{
    struct error error;
    struct reason reason;
    struct client client = make_client(session, true);
    if (!symbolizer_list_rows(session->symbolizer, &client, &reason, &error))
        diag_fatal_problem(&error.problem);
    output_flush(&session->printer.output);
    if (reason.kind != REASON_NONE && (session->explains_all || session->may_hint)) {
        struct arena arena = {0};
        diag_print("nothing to list: %s", reason_text(&reason, NULL, &arena));
        arena_free(&arena);
    }
}

static bool has_flags_of_perf(const struct options *options)
{
    const struct format_options *format = &options->format;
    return format->addresses && options->inlines && format->functions && !format->pretty &&
           !format->demangle && !format->json;
}

void gnu_run(const struct options *options, struct symbolizer *symbolizer)
{
    const struct layout *layout = symbolizer_main_layout(symbolizer);
    struct session *session = memory_zeroed(1, sizeof *session);
    session->symbolizer = symbolizer;
    session->pasted.plain_options = &options->symbolizer;
    session->pasted.plain = symbolizer;
    session->role = options->return_addresses ? ROLE_RETURN : ROLE_EXACT;
    session->address_mask = layout ? layout->address_mask : UINT64_MAX;
    session->explains_all = session->symbol_warnings.is_unlimited = options->explain;
    session->may_hint = isatty(STDERR_FILENO);
    session->may_explain = session->may_hint || options->format.json;
    session->keep_alive =
        has_flags_of_perf(options) ? KEEP_ALIVE_AWAITS_MARKER : KEEP_ALIVE_SETTLED;
    printer_init(&session->printer, symbolizer, options->format, session->address_mask);

    if (options->list_all) {
        answer_all_rows(session);
    } else if (options->operand_count > 0) {
        warn_of_file_operand(symbolizer, options->operands, options->operand_count);
        input_take_arguments(&session->input, options->operands, options->operand_count);
        answer_lines(session);
    } else {
        input_open(&session->input, STDIN_FILENO, INPUT_ADDRESSES);
        while (input_next_batch(&session->input))
            answer_lines(session);
    }

    keep_alive_close(session->printer.output.keep_alive);
    pasted_frames_free(&session->pasted);
    input_close(&session->input);
    symbol_warnings_free(&session->symbol_warnings);
    VEC_FREE(&session->symbol);
    free(session);
}

void gnu_advise(const struct options *options)
{
    warn_of_file_operand(NULL, options->operands, options->operand_count);
}

/* --reverse: for each line or function, the ranges of code that have it in one of their frames. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/saved_text.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/front_ends.h"
#include "cli/input.h"
#include "cli/json.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/printer.h"
#include "cli/wording.h"
#include "symbolizer/symbolizer.h"

#include <safe-ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

struct session {
    struct input input;
    VEC(struct source_query) queries;
    size_t open_index; /* of the query whose JSON object is open, from 1; or 0 */
    struct printer printer;
    struct arena arena;
};

/* Cuts ":NUMBER" off the end of the text. */
static bool drop_number(char *text, uint32_t *number)
{
    char *colon = strrchr(text, ':');
    const char *digits = colon ? colon + 1 + strspn(colon + 1, WHITESPACE) : "";
    if (colon == text || !*digits || digits[strspn(digits, "0123456789")])
        return false;
    *number = (uint32_t)MIN(strtoull(digits, NULL, 10), UINT32_MAX);
    *colon = '\0';
    return true;
}

/* A location may be in our output's form, or in a compiler's, with a column and a trailing
 * colon. */
static struct source_query parse_query(struct line line, struct arena *arena)
{
    char *text = arena_copy_text(arena, line.text, line.length);
    text[saved_text_plain_blanks(text, text, saved_text_drop_escapes(text, text, line.length))] =
        '\0';
    text += strspn(text, WHITESPACE);
    char *end = strstr(text, " (discriminator ");
    for (end = end ? end : text + strlen(text); end > text && (ISSPACE(end[-1]) || end[-1] == ':');)
        end--;
    *end = '\0';
    struct source_query query = {0};
    if (!drop_number(text, &query.line))
        return (struct source_query){.function = text};
    drop_number(text, &query.line);
    query.file = text;
    return query;
}

/* Missing line information is a more useful explanation than "nothing matched". */
static const char *failure_text(const struct result *result, struct arena *arena)
{
    const char *cause = reason_text(&result->answer.reason, NULL, arena);
    return cause ? cause : problem_text(result->problem, arena);
}

static void print_text(struct session *session, const struct result *result)
{
    struct printer *printer = &session->printer;
    struct output *output = &printer->output;
    const struct code_range *range = result->range;
    if (!range) {
        output_string(output, "?? (");
        output_name(output, failure_text(result, &session->arena));
        output_string(output, ")\n");
        return;
    }
    printer_address(printer, result->address);
    output_string(output, "-");
    printer_address(printer, result->address + range->size);
    output_string(output, " ");
    output_name(output, range->symbol ? range->symbol : result->answer.position.section->name);
    output_string(output, "+");
    output_short_hex(output, range->symbol ? range->symbol_offset : result->answer.position.offset);
    output_string(output, ": ");
    if (result->answer.frames.count == 0)
        output_string(output, "?? ??:0\n");
    printer_text_frames(printer, result, NULL);
}

static void end_object(struct session *session, const struct result *failure)
{
    struct json *json = &session->printer.json;
    if (session->open_index == 0)
        return;
    const char *code = !failure ? NULL
                       : failure->answer.reason.kind != REASON_NONE
                           ? reason_code(&failure->answer.reason)
                           : "no-code";
    json_close(json, ']');
    json_string_or_null(json_next(json, "reason"), code);
    json_string_or_null(json_next(json, "problem"),
                        failure ? failure_text(failure, &session->arena) : NULL);
    json_number_or_null(json_next(json, "next_line"),
                        failure ? (uint32_t)failure->problem->number : 0);
    json_close(json, '}');
    session->open_index = 0;
}

static void print_json(struct session *session, size_t index, const struct result *result)
{
    struct printer *printer = &session->printer;
    struct json *json = &printer->json;
    const struct code_range *range = result->range;
    if (session->open_index != index + 1) {
        struct line line = session->input.lines.items[index];
        end_object(session, NULL);
        json_open(json, NULL, '{');
        json_string(json_next(json, "input"), line.text, line.length);
        json_open(json, "ranges", '[');
        session->open_index = index + 1;
    }
    if (!range) {
        end_object(session, result);
        return;
    }
    json_open(json, NULL, '{');
    printer_json_address(printer, "start", &result->address);
    printer_json_address(printer, "end", &(uint64_t){result->address + range->size});
    json_string_or_null(json_next(json, "section"), result->answer.position.section->name);
    json_string_or_null(json_next(json, "symbol"), range->symbol);
    if (range->symbol)
        output_decimal(json_next(json, "symbol_offset"), range->symbol_offset);
    else
        json_string_or_null(json_next(json, "symbol_offset"), NULL);
    json_open(json, "frames", '[');
    printer_json_frames(printer, result);
    json_close(json, ']');
    json_close(json, '}');
}

static void receive(void *context, size_t index, const struct result *result)
{
    struct session *session = context;
    if (session->printer.format.json)
        print_json(session, index, result);
    else
        print_text(session, result);
}

static void answer_lines(struct session *session)
{
    session->queries.count = 0;
    for (size_t i = 0; i < session->input.lines.count; i++)
        VEC_PUSH(&session->queries) = parse_query(session->input.lines.items[i], &session->arena);
    struct client client = {
        .receive = receive, .context = session, .may_ask_again = input_may_go_on(&session->input)};
    struct error error;
    if (!symbolizer_run_reverse(session->printer.symbolizer, session->queries.items,
                                session->queries.count, &client, &error))
        diag_fatal_problem(&error.problem);
    end_object(session, NULL);
    output_flush(&session->printer.output);
    arena_free(&session->arena);
}

void reverse_run(const struct options *options, struct symbolizer *symbolizer)
{
    struct session session = {.open_index = 0};
    printer_init(&session.printer, symbolizer, options->format,
                 symbolizer_main_layout(symbolizer)->address_mask);
    if (options->operand_count > 0) {
        input_take_arguments(&session.input, options->operands, options->operand_count);
        answer_lines(&session);
    } else {
        input_open(&session.input, STDIN_FILENO, INPUT_PATHS);
        while (input_next_batch(&session.input))
            answer_lines(&session);
    }
    input_close(&session.input);
    VEC_FREE(&session.queries);
}

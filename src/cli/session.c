#include "cli/session.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/error.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/explain.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/printer.h"
#include "cli/query.h"
#include "cli/request.h"
#include "symbolize/batch.h"
#include "symbolize/location.h"
#include "symbolize/module.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A batch of this size takes long enough for its files to be checked again afterwards. */
enum { LONG_BATCH = 64 };

struct session {
    struct module *module;
    struct translator translator;
    bool explains_all;
    bool may_hint; /* A person is watching, and has not had a hint yet. */

    struct batch *batch;
    VEC(struct request) requests; /* parallel to the batch's */

    struct printer printer;
};

static void explain(struct session *session, const struct request *request,
                    const struct answer *answer)
{
    struct arena arena = {0};
    const char *cause = explain_answer(&session->translator, request, answer, &arena);
    if (cause) {
        /* On a terminal, the reason belongs under its answer. */
        output_flush(&session->printer.output);
        if (request->line.text)
            diag_print("'%.100s': %s", skip_byte_order_mark(request->line.text), cause);
        else
            diag_print("0x%" PRIx64 ": %s", request->address, cause);
        session->may_hint = false;
    }
    arena_free(&arena);
}

static void receive_answer(void *context, size_t index, const struct answer *answer)
{
    struct session *session = context;
    const struct request *request = &session->requests.items[index];
    printer_print(&session->printer, session->module, request, &answer->frames);
    if (session->explains_all ||
        (session->may_hint && explain_is_surprising(&session->translator, request, answer)))
        explain(session, request, answer);
}

static void check_files(const struct session *session)
{
    const char *path = module_overwritten_file(session->module);
    if (path)
        diag_fatal("%s: the file was truncated or overwritten while in use", path);
}

/* A batch is all the input that was waiting, so the next read may block: hence the flush. */
static void answer_batch(struct session *session)
{
    check_files(session);
    batch_run(session->batch, receive_answer, session);
    if (session->requests.count >= LONG_BATCH)
        check_files(session);
    output_flush(&session->printer.output);
    session->requests.count = 0;
}

static void add_line(struct session *session, struct line line)
{
    struct request *request = &VEC_PUSH(&session->requests);
    batch_add(session->batch, session->module, translate_line(&session->translator, line, request));
}

static void answer_arguments(struct session *session, char **arguments, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_line(session, (struct line){arguments[i], strlen(arguments[i])});
    answer_batch(session);
}

static void answer_standard_input(struct session *session)
{
    struct input input;
    input_open(&input, STDIN_FILENO);
    while (input_next_batch(&input)) {
        for (size_t i = 0; i < input.lines.count; i++)
            add_line(session, input.lines.items[i]);
        answer_batch(session);
    }
    input_close(&input);
}

static void add_row(void *context, struct place row)
{
    struct session *session = context;
    struct request request;
    struct location location = translate_row(&session->translator, row, &request);
    if (location.kind == LOCATION_NOWHERE)
        return;
    VEC_PUSH(&session->requests) = request;
    batch_add(session->batch, session->module, location);
    if (session->requests.count == BATCH_LIMIT)
        answer_batch(session);
}

static void answer_all_rows(struct session *session)
{
    struct reason reason = module_visit_rows(session->module, add_row, session);
    answer_batch(session);
    if (reason.kind != REASON_NONE && (session->explains_all || session->may_hint)) {
        struct arena arena = {0};
        diag_print("nothing to list: %s", explain_reason(&reason, NULL, &arena));
        arena_free(&arena);
    }
}

int session_run(const struct options *options)
{
    struct error error;
    struct module *module = module_open(options->file, &options->module, &error);
    if (!module) {
        if (error.kind != ERROR_EMPTY_FILE) /* GNU says nothing of that. */
            diag_print("%s", error.message);
        return EXIT_FAILURE;
    }

    struct session *session = pages_reserve(sizeof *session);
    session->module = module;
    translator_init(&session->translator, options, module);
    session->explains_all = options->explain;
    session->may_hint = isatty(STDERR_FILENO);
    session->batch = batch_create(options_frame_selection(options));
    printer_init(&session->printer, options->format);

    if (options->list_all)
        answer_all_rows(session);
    else if (options->query_count > 0)
        answer_arguments(session, options->queries, options->query_count);
    else
        answer_standard_input(session);

    batch_free(session->batch);
    translator_free(&session->translator);
    VEC_FREE(&session->requests);
    pages_release(session, sizeof *session);
    module_close(module);
    return EXIT_SUCCESS;
}

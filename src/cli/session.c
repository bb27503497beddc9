#include "cli/session.h"

#include "base/answer.h"
#include "base/arena.h"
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
#include "symbolize/module_cache.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

/* A batch of this size takes long enough for its files to be checked again afterwards. */
enum { LONG_BATCH = 64 };

struct session {
    const struct files *files;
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
    printer_print(&session->printer, request, &answer->frames);
    if (session->explains_all ||
        (session->may_hint && explain_is_surprising(&session->translator, request, answer)))
        explain(session, request, answer);
}

/* A batch is all the input that was waiting, so the next read may block: hence the flush. */
static void answer_batch(struct session *session)
{
    files_check(session->files);
    batch_run(session->batch, receive_answer, session);
    if (session->requests.count >= LONG_BATCH)
        files_check(session->files);
    output_flush(&session->printer.output);
    session->requests.count = 0;
    if (session->files->space) {
        translator_forget_requests(&session->translator);
        module_cache_trim(session->files->cache);
    }
}

static void add_line(struct session *session, struct line line)
{
    struct request *request = &VEC_PUSH(&session->requests);
    struct location location = translate_line(&session->translator, line, request);
    batch_add(session->batch, request->module, location);
    if (request->in_process && module_cache_is_full(session->files->cache))
        answer_batch(session);
}

static void expect(struct session *session, size_t count)
{
    VEC_RESERVE(&session->requests, count);
    batch_reserve(session->batch, count);
    if (session->files->main)
        module_expect(session->files->main, count);
}

static void answer_arguments(struct session *session, char **arguments, size_t count)
{
    expect(session, count);
    for (size_t i = 0; i < count; i++)
        add_line(session, (struct line){arguments[i], strlen(arguments[i])});
    answer_batch(session);
}

static void answer_standard_input(struct session *session)
{
    struct input input;
    input_open(&input, STDIN_FILENO);
    while (input_next_batch(&input)) {
        expect(session, input.lines.count);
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
    batch_add(session->batch, request.module, location);
    if (session->requests.count == BATCH_LIMIT)
        answer_batch(session);
}

static void answer_all_rows(struct session *session)
{
    struct reason reason = module_visit_rows(session->files->main, add_row, session);
    answer_batch(session);
    if (reason.kind != REASON_NONE && (session->explains_all || session->may_hint)) {
        struct arena arena = {0};
        diag_print("nothing to list: %s", explain_reason(&reason, NULL, &arena));
        arena_free(&arena);
    }
}

void session_run(const struct options *options, const struct files *files)
{
    struct session *session = pages_reserve(sizeof *session);
    session->files = files;
    translator_init(&session->translator, options, files);
    session->explains_all = options->explain;
    session->may_hint = isatty(STDERR_FILENO);
    session->batch = batch_create(options_frame_selection(options));
    printer_init(&session->printer, options->format, session->translator.layout);

    if (options->list_all)
        answer_all_rows(session);
    else if (options->operand_count > 0)
        answer_arguments(session, options->operands, options->operand_count);
    else
        answer_standard_input(session);

    printer_free(&session->printer);
    batch_free(session->batch);
    translator_free(&session->translator);
    VEC_FREE(&session->requests);
    pages_release(session, sizeof *session);
}

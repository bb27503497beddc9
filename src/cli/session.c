#include "cli/session.h"

#include "cli/explain.h"
#include "cli/input.h"
#include "cli/printer.h"

#include <inttypes.h>
#include <unistd.h>

struct session {
    struct resolver *resolver;
    struct translator translator;
    bool explains_all;
    bool may_hint; /* A person is watching, and has not had a hint yet. */

    /* The batch; the two arrays are parallel. */
    VEC(struct request) requests;
    VEC(struct target) targets;

    struct printer printer;
};

static void explain(struct session *session, const struct request *request,
                    const struct answer *answer)
{
    struct arena arena = {0};
    const char *cause =
        explain_answer(session->resolver, &session->translator, request, answer, &arena);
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
        (session->may_hint && explain_is_surprising(session->resolver, request, answer)))
        explain(session, request, answer);
}

/* A batch is all the input that was waiting, so the next read may block: hence the flush. */
static void answer_batch(struct session *session)
{
    resolver_run(session->resolver, session->targets.items, session->targets.count, receive_answer,
                 session);
    output_flush(&session->printer.output);
    session->requests.count = session->targets.count = 0;
}

static void add_line(struct session *session, struct line line)
{
    struct request *request = &VEC_PUSH(&session->requests);
    VEC_PUSH(&session->targets) = translate_line(&session->translator, line, request);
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

static void answer_all_rows(struct session *session)
{
    keyed_vec rows = resolver_list_rows(session->resolver);
    for (size_t i = 0; i < rows.count; i++) {
        struct request request;
        struct target target = translate_row(&session->translator, rows.items[i].key, &request);
        if (target.kind == TARGET_NOTHING)
            continue;
        VEC_PUSH(&session->requests) = request;
        VEC_PUSH(&session->targets) = target;
        if (session->targets.count == BATCH_LIMIT)
            answer_batch(session);
    }
    answer_batch(session);
    VEC_FREE(&rows);

    if (session->explains_all || session->may_hint) {
        struct arena arena = {0};
        const char *cause = explain_missing_lines(session->resolver, &arena);
        if (cause)
            diag_print("nothing to list: %s", cause);
        arena_free(&arena);
    }
}

void session_run(const struct options *options, struct object *object)
{
    struct session *session = pages_reserve(sizeof *session);
    translator_init(&session->translator, options, object);
    session->resolver = resolver_open(object, &options->resolver);
    session->translator.symbols = session->resolver->symbols;
    session->explains_all = options->resolver.search.explain;
    session->may_hint = isatty(STDERR_FILENO);
    printer_open(&session->printer, options->format, object);

    if (options->list_all)
        answer_all_rows(session);
    else if (options->query_count > 0)
        answer_arguments(session, options->queries, options->query_count);
    else
        answer_standard_input(session);

    printer_close(&session->printer);
    resolver_close(session->resolver);
    VEC_FREE(&session->requests);
    VEC_FREE(&session->targets);
    pages_release(session, sizeof *session);
}

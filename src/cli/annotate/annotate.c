/* --annotate: copies logs through, and adds the source lines under their frames. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/vec.h"
#include "cli/annotate/printer.h"
#include "cli/diag.h"
#include "cli/front_ends.h"
#include "cli/input.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/wording.h"
#include "logs/scanner.h"
#include "symbolizer/symbolizer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A frame of the current piece of the log. */
struct pending_frame {
    struct query query;
    struct annotated_line line;
};

struct annotator {
    struct symbolizer *symbolizer;
    bool explains;
    struct log_scanner *scanner;

    /* The current log. */
    uint64_t line_count;
    const char *kernel_release;

    /* The current piece. */
    VEC(struct pending_frame) frames;

    struct arena arena;

    struct log_printer printer;
};

/* A kernel warning has a frame a few lines before it names the release, so frames that have none
 * yet take it too, as long as they have not been answered. */
static void set_kernel_release(struct annotator *annotator, const char *release)
{
    if (!annotator->kernel_release)
        for (size_t i = 0; i < annotator->frames.count; i++)
            annotator->frames.items[i].query.kernel_release = release;
    annotator->kernel_release = release;
}

static void scan_line(struct annotator *annotator, struct annotated_line line)
{
    struct scanned_line scanned =
        log_scanner_scan(annotator->scanner, line.text, line.length, &annotator->arena);
    if (scanned.kernel_release)
        set_kernel_release(annotator, scanned.kernel_release);
    for (size_t i = 0; i < scanned.frame_count; i++) {
        VEC_PUSH(&annotator->frames) = (struct pending_frame){scanned.frames[i], line};
        VEC_LAST(&annotator->frames).query.kernel_release = annotator->kernel_release;
    }
}

static void scan_piece(struct annotator *annotator, struct input_piece piece)
{
    const char *end = piece.text + piece.length;
    size_t too_long = piece.is_in_long_line ? 0 : LINE_LIMIT + 1;
    for (const char *text = piece.text, *newline; text < end; text = newline + 1) {
        newline = memchr(text, '\n', (size_t)(end - text));
        size_t length = (size_t)((newline ? newline : end) - text);
        if (length < too_long)
            scan_line(annotator, (struct annotated_line){text, length, newline != NULL,
                                                         annotator->line_count + 1});
        if (!newline)
            break;
        annotator->line_count++;
    }
}

static void ask(void *context, size_t index, struct query *query)
{
    const struct annotator *annotator = context;
    *query = annotator->frames.items[index].query;
    query->is_frame = true;
}

static void receive(void *context, size_t index, const struct result *result)
{
    struct annotator *annotator = context;
    const struct annotated_line *line = &annotator->frames.items[index].line;
    const struct answer *answer = &result->answer;
    bool has_frames = answer->frames.count > 0;
    const char *cause = NULL;
    if (result->problem)
        cause = problem_text(result->problem, &annotator->arena);
    else if (!has_frames || annotator->explains)
        cause = reason_text(&answer->reason, answer->position.section, &annotator->arena);

    log_printer_add(&annotator->printer, line, result, has_frames ? NULL : cause);
    if (cause && has_frames) {
        output_flush(&annotator->printer.printer.output);
        diag_print("line %" PRIu64 ": %s: %s", line->number, result->binary->path, cause);
    }
}

static void answer_frames(struct annotator *annotator, bool may_go_on)
{
    struct error error;
    if (!symbolizer_run(annotator->symbolizer, annotator->frames.count,
                        &(struct client){ask, receive, annotator, .may_ask_again = may_go_on},
                        &error))
        diag_fatal_problem(&error.problem);
}

/* The release is all that outlasts a piece. */
static void forget_piece(struct annotator *annotator)
{
    struct arena fresh = {0};
    if (annotator->kernel_release)
        annotator->kernel_release = arena_copy_string(&fresh, annotator->kernel_release);
    arena_free(&annotator->arena);
    annotator->arena = fresh;
    annotator->frames.count = 0;
}

static bool starts_as_utf16(struct input_piece piece)
{
    return piece.length >= 2 &&
           (memcmp(piece.text, "\xff\xfe", 2) == 0 || memcmp(piece.text, "\xfe\xff", 2) == 0);
}

/* Returns 0 or an errno value. */
static int annotate_descriptor(struct annotator *annotator, int descriptor, const char *name)
{
    struct input input;
    input_open(&input, descriptor, INPUT_LOG);
    annotator->scanner = log_scanner_create();
    symbolizer_begin_log(annotator->symbolizer);
    annotator->line_count = 0;
    annotator->kernel_release = NULL;

    struct input_piece piece = input_next_piece(&input);
    if (starts_as_utf16(piece))
        diag_print("warning: %s looks like UTF-16; convert it with: iconv -f UTF-16 -t UTF-8",
                   name);
    for (; piece.length > 0; piece = input_next_piece(&input)) {
        scan_piece(annotator, piece);
        log_printer_begin_piece(&annotator->printer, piece.text);
        answer_frames(annotator, input_may_go_on(&input));
        log_printer_end_piece(&annotator->printer, piece.text + piece.length);
        forget_piece(annotator);
    }
    log_scanner_free(annotator->scanner);
    input_close(&input);
    return input.error;
}

/* Such a log would grow as fast as we read it. */
static bool is_our_output(int descriptor)
{
    struct stat log, output;
    return descriptor != STDOUT_FILENO && fstat(descriptor, &log) == 0 && S_ISREG(log.st_mode) &&
           fstat(STDOUT_FILENO, &output) == 0 && is_same_file(&log, &output);
}

static bool annotate_log(struct annotator *annotator, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "the input" : path;
    int descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    int error = descriptor < 0 ? errno : 0;
    bool is_refused = descriptor >= 0 && is_our_output(descriptor);
    if (is_refused)
        diag_print("cannot read %s: it is also the output file", name);
    else if (descriptor >= 0)
        error = annotate_descriptor(annotator, descriptor, name);
    if (descriptor >= 0 && !is_stdin)
        close(descriptor);
    if (error != 0)
        diag_print("cannot read %s: %s", name, strerror(error));
    return error == 0 && !is_refused;
}

static void announce_logs(const struct options *options, struct symbolizer *symbolizer)
{
    struct stat log;
    if (fstat(STDIN_FILENO, &log) == 0 && S_ISREG(log.st_mode))
        symbolizer_add_log(symbolizer, &log);
    for (size_t i = 0; i < options->operand_count; i++)
        if (stat(options->operands[i], &log) == 0 && S_ISREG(log.st_mode))
            symbolizer_add_log(symbolizer, &log);
}

bool annotate_run(const struct options *options, struct symbolizer *symbolizer)
{
    struct annotator *annotator = memory_zeroed(1, sizeof *annotator);
    annotator->symbolizer = symbolizer;
    annotator->explains = options->explain;

    log_printer_init(&annotator->printer, symbolizer, options->format);

    announce_logs(options, symbolizer);
    bool read_all = options->operand_count > 0 || annotate_log(annotator, "-");
    for (size_t i = 0; i < options->operand_count; i++)
        read_all &= annotate_log(annotator, options->operands[i]);

    log_printer_free(&annotator->printer);

    VEC_FREE(&annotator->frames);
    arena_free(&annotator->arena);
    free(annotator);
    return read_all;
}

#include "cli/annotate.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/layout.h"
#include "base/memory.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/explain.h"
#include "cli/input.h"
#include "cli/log_input.h"
#include "cli/log_printer.h"
#include "cli/log_request.h"
#include "cli/output.h"
#include "logs/frame.h"
#include "logs/scanner.h"
#include "symbolize/batch.h"
#include "symbolize/module.h"
#include "symbolize/module_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A frame of the current piece of the log. */
struct pending_frame {
    struct log_frame frame;
    struct annotated_line line;
    const char *kernel_release;
    struct log_request request;
};

struct annotator {
    const struct files *files;
    bool explains;
    struct log_scanner *scanner;
    struct log_translator translator;
    struct batch *batch;

    /* The current log. */
    uint64_t line_count;
    const char *kernel_release;

    /* The current piece. */
    VEC(struct pending_frame) frames;
    size_t answered;
    struct arena arena;

    struct log_printer printer;
};

/* A kernel warning has a frame a few lines before it names the release, so frames that have none
 * yet take it too, as long as they have not been answered. */
static void set_kernel_release(struct annotator *annotator, const char *release)
{
    if (!annotator->kernel_release)
        for (size_t i = 0; i < annotator->frames.count; i++)
            annotator->frames.items[i].kernel_release = release;
    annotator->kernel_release = release;
}

static void scan_line(struct annotator *annotator, struct annotated_line line)
{
    struct scanned_line scanned =
        log_scanner_scan(annotator->scanner, line.text, line.length, &annotator->arena);
    if (scanned.kernel_release)
        set_kernel_release(annotator, scanned.kernel_release);
    for (size_t i = 0; i < scanned.frame_count; i++)
        VEC_PUSH(&annotator->frames) = (struct pending_frame){
            scanned.frames[i], line, .kernel_release = annotator->kernel_release};
}

static void scan_piece(struct annotator *annotator, struct log_piece piece)
{
    const char *end = piece.text + piece.length;
    for (const char *text = piece.text; text < end;) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        size_t length = (size_t)((newline ? newline : end) - text);
        if (!piece.is_in_long_line && length <= LINE_LIMIT)
            scan_line(annotator, (struct annotated_line){text, length, newline != NULL,
                                                         annotator->line_count + 1});
        annotator->line_count += newline != NULL;
        text = newline ? newline + 1 : end;
    }
}

/* Returns why the answer must not be shown, or NULL. */
static const char *find_problem(const struct log_request *request, const struct answer *answer,
                                struct arena *arena)
{
    if (request->problem)
        return request->problem;
    const struct section *section = answer->place.section;
    const char *path = module_path(request->module);
    if (!section)
        return arena_printf(arena, "outside the sections of %s; it may be from another build",
                            path);
    bool is_data =
        answer->variable.is_variable || (!section->is_code && !frames_have_line(&answer->frames));
    if (is_data && !request->may_be_data)
        return arena_printf(arena, "not in the code of %s; it may be from another build", path);
    return answer->frames.count == 0 ? explain_reason(&answer->reason, section, arena) : NULL;
}

static void receive_answer(void *context, size_t index, const struct answer *answer)
{
    (void)index;
    struct annotator *annotator = context;
    const struct pending_frame *pending = &annotator->frames.items[annotator->answered++];
    const char *problem = find_problem(&pending->request, answer, &annotator->arena);
    log_printer_add(&annotator->printer, &pending->line, &pending->request,
                    problem ? NULL : &answer->frames, problem);

    const char *cause =
        annotator->explains && !problem
            ? explain_reason(&answer->reason, answer->place.section, &annotator->arena)
            : NULL;
    if (cause) {
        output_flush(&annotator->printer.printer.output);
        diag_print("line %" PRIu64 ": %s: %s", pending->line.number,
                   module_path(pending->request.module), cause);
    }
}

static void run_batch(struct annotator *annotator)
{
    files_check(annotator->files);
    batch_run(annotator->batch, receive_answer, annotator);
    module_cache_trim(annotator->files->cache);
}

static void answer_frames(struct annotator *annotator)
{
    annotator->answered = 0;
    for (size_t i = 0; i < annotator->frames.count; i++) {
        struct pending_frame *pending = &annotator->frames.items[i];
        pending->request = translate_frame(&annotator->translator, &pending->frame,
                                           pending->kernel_release, &annotator->arena);
        batch_add(annotator->batch, pending->request.module, pending->request.location);
        if (i + 1 == annotator->frames.count || module_cache_is_full(annotator->files->cache))
            run_batch(annotator);
    }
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

static bool starts_as_utf16(struct log_piece piece)
{
    return piece.length >= 2 &&
           (memcmp(piece.text, "\xff\xfe", 2) == 0 || memcmp(piece.text, "\xfe\xff", 2) == 0);
}

/* Returns 0 or an errno value. */
static int annotate_descriptor(struct annotator *annotator, int descriptor, const char *name)
{
    struct log_input input;
    log_input_open(&input, descriptor);
    annotator->scanner = log_scanner_create();
    annotator->line_count = 0;
    annotator->kernel_release = NULL;

    struct log_piece piece = log_input_next(&input);
    if (starts_as_utf16(piece))
        diag_print("warning: %s looks like UTF-16; convert it with: iconv -f UTF-16 -t UTF-8",
                   name);
    for (; piece.length > 0; piece = log_input_next(&input)) {
        scan_piece(annotator, piece);
        log_printer_begin_piece(&annotator->printer, piece.text);
        answer_frames(annotator);
        log_printer_end_piece(&annotator->printer, piece.text + piece.length);
        forget_piece(annotator);
    }
    log_scanner_free(annotator->scanner);
    log_input_close(&input);
    return input.error;
}

static bool annotate_log(struct annotator *annotator, const char *path)
{
    bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "the input" : path;
    int descriptor = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    int error = descriptor < 0 ? errno : annotate_descriptor(annotator, descriptor, name);
    if (descriptor >= 0 && !is_stdin)
        close(descriptor);
    if (error != 0)
        diag_print("cannot read %s: %s", name, strerror(error));
    return error == 0;
}

bool annotate_run(const struct options *options, const struct files *files)
{
    struct annotator *annotator = memory_zeroed(1, sizeof *annotator);
    annotator->files = files;
    annotator->explains = options->explain;
    annotator->batch = batch_create(options_frame_selection(options));
    log_translator_init(&annotator->translator, options, files);
    log_printer_init(&annotator->printer, options->format);

    bool read_all = options->operand_count > 0 || annotate_log(annotator, "-");
    for (size_t i = 0; i < options->operand_count; i++)
        read_all &= annotate_log(annotator, options->operands[i]);

    log_printer_free(&annotator->printer);
    log_translator_free(&annotator->translator);
    batch_free(annotator->batch);
    VEC_FREE(&annotator->frames);
    arena_free(&annotator->arena);
    free(annotator);
    return read_all;
}

/* --annotate: copies logs through, and adds the source lines under their frames. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/report.h"
#include "base/vec.h"
#include "cli/annotate/printer.h"
#include "cli/diag.h"
#include "cli/front_ends.h"
#include "cli/input.h"
#include "cli/logs/interrupt.h"
#include "cli/logs/logs.h"
#include "cli/logs/reader.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/wording.h"
#include "logs/scanner.h"
#include "symbolizer/symbolizer.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define NOT_A_LOG "binary, and no log; give a program with -e, and a core with --core"

enum {
    /* A report's lines are held back while it may still grow. They are printed after
     * SILENCE_TIMEOUT milliseconds without input, or LONGEST_HOLD in all. That leaves time to
     * answer within two seconds. */
    SILENCE_TIMEOUT = 500,
    LONGEST_HOLD = 1500,
};

struct annotator {
    struct symbolizer *symbolizer;
    bool explains;
    struct log_printer printer;
    struct arena arena;
    struct messages messages;

    /* The current log. */
    unsigned log_number;
    struct log_reader *reader;
    struct log_scanner *scanner;
    bool has_shown_frame;
    uint64_t waited_before_hold; /* `reader->waited` when the first held line arrived */

    /* The part of the log that is not printed yet, and its offset in the log. It is in `held` if an
     * earlier piece left some over, and otherwise in the reader's buffer. */
    const char *text;
    uint64_t text_start;
    byte_vec held;
    struct report_batch batch;
    size_t printed_use_count;
};

static struct remark remark_on(struct annotator *annotator, const struct problem *problem)
{
    return (struct remark){frame_problem_code(problem),
                           .text = problem_text(problem, &annotator->arena)};
}

static const struct problem *doubt_about(const struct result *result)
{
    static const struct problem cut = {PROBLEM_CALLERS_CUT, .limit = CALLER_LIMIT};
    const struct frames *frames = &result->answer.frames;
    bool is_cut = frames->count > CALLER_LIMIT && frames->items[CALLER_LIMIT].inlined;
    return is_cut && !result->frame_doubt ? &cut : result->frame_doubt;
}

static bool lacks_debug_file(enum reason_kind kind)
{
    return kind == REASON_STRIPPED_MODULE || kind == REASON_NO_DEBUG_INFO ||
           kind == REASON_DEBUG_FILE_ABSENT;
}

static const char *advice_for_module(struct annotator *annotator, const struct log_frame *frame)
{
    return arena_printf(
        &annotator->arena,
        "module %s has no debug information; install %s, or build it with CONFIG_DEBUG_INFO",
        frame->file, kernel_debug_package(frame->kernel_release, &annotator->arena));
}

/* A long reason is given whole only once. Later frames get its start, or nothing if they have a
 * name. */
static struct remark without_repeated_advice(struct annotator *annotator, struct remark remark,
                                             bool has_name)
{
    enum { LONG_ADVICE = 32 };
    const char *advice = strstr(remark.text, "; ");
    if (!has_name &&
        (!advice || strlen(advice) < LONG_ADVICE || strcmp(remark.code, "other-build") == 0))
        return remark;
    remark.goes_with_frames = messages_add(&annotator->messages, remark.text);
    if (!remark.goes_with_frames && advice)
        remark.text =
            arena_copy_text(&annotator->arena, remark.text, (size_t)(advice - remark.text));
    return remark;
}

static const char *text_at(const struct annotator *annotator, const struct log_position *line)
{
    return annotator->text + (line->start - annotator->text_start);
}

static void print_uses_before(struct annotator *annotator, uint64_t line_number)
{
    const struct report_batch *batch = &annotator->batch;
    for (; annotator->printed_use_count < batch->use_count; annotator->printed_use_count++) {
        const struct entry_use *use = &batch->uses[annotator->printed_use_count];
        if (use->line.number >= line_number)
            return;
        log_printer_repeat(&annotator->printer, text_at(annotator, &use->line), use);
    }
}

static void receive(void *context, size_t index, const struct result *result)
{
    struct annotator *annotator = context;
    const struct log_frame *frame = &annotator->batch.frames[index];
    const struct log_position *line = &frame->line;
    const struct answer *answer = &result->answer;
    /* These two problems concern a line, not a frame, so only JSON reports them. */
    if (result->problem && !annotator->printer.printer.format.json &&
        (result->problem->code == PROBLEM_LINE_TOO_LONG ||
         result->problem->code == PROBLEM_END_OF_REPORT))
        return;
    bool has_frames = answer->frames.count > 0;
    const struct problem *doubt = has_frames ? doubt_about(result) : NULL;
    const char *cause = NULL;
    if (!result->problem && (!has_frames || annotator->explains))
        cause = reason_text(&answer->reason, answer->position.section, &annotator->arena);
    struct remark remark = {0};
    if (result->problem || doubt)
        remark = remark_on(annotator, doubt ? doubt : result->problem);
    else if (!has_frames)
        remark = (struct remark){reason_code(&answer->reason), .text = cause};
    else if (frame->owner == OWNER_KERNEL_MODULE && lacks_debug_file(answer->reason.kind))
        remark = (struct remark){reason_code(&answer->reason),
                                 .text = advice_for_module(annotator, frame)};
    if (remark.text && !doubt && !annotator->printer.printer.format.json)
        remark = without_repeated_advice(annotator, remark, has_frames);
    remark.is_stale = frame->role == FRAME_STALE;

    print_uses_before(annotator, line->number);
    if (frame->entry != 0)
        log_printer_keep(&annotator->printer, text_at(annotator, line), frame, result, remark);
    else
        log_printer_add(&annotator->printer, text_at(annotator, line), line, result, remark);
    if (doubt)
        messages_warn_of_file(&annotator->messages, doubt, &annotator->printer.printer.output);
    annotator->has_shown_frame = true;
    if (cause && has_frames && result->binary->path) {
        output_flush(&annotator->printer.printer.output);
        diag_print("line %" PRIu64 ": %s: %s", line->number, result->binary->path, cause);
    }
}

static void answer_reports(struct annotator *annotator, bool includes_open_report, bool may_go_on)
{
    struct error error;
    annotator->batch = log_scanner_take(annotator->scanner, includes_open_report);
    annotator->batch.log_number = annotator->log_number;
    annotator->printed_use_count = 0;
    if (annotator->batch.frame_count > 0)
        annotator->batch.written = log_reader_time(annotator->reader);
    if (!symbolizer_run_reports(
            annotator->symbolizer, &annotator->batch,
            &(struct client){NULL, receive, annotator, .may_ask_again = may_go_on}, &error))
        diag_fatal_problem(&error.problem);
    print_uses_before(annotator, UINT64_MAX);
    if (annotator->batch.ends_entries)
        log_printer_forget_entries(&annotator->printer);
    log_scanner_release(annotator->scanner);
}

/* Returns how many more milliseconds the held lines may wait. */
static int time_left_to_hold(const struct annotator *annotator)
{
    uint64_t waited = (annotator->reader->waited - annotator->waited_before_hold) / MILLISECOND;
    return annotator->held.count > 0 ? LONGEST_HOLD - (int)MIN(waited, LONGEST_HOLD) : LONGEST_HOLD;
}

/* Prints all that comes before the open report's unanswered frames, and keeps the rest. */
static void annotate_piece(struct annotator *annotator, struct piece piece)
{
    if (piece.kind == PIECE_OF_LONG_LINE)
        log_scanner_skip(annotator->scanner, piece.text, piece.length);
    else
        log_scanner_scan(annotator->scanner, piece.text, piece.length);
    byte_vec *held = &annotator->held;
    if (held->count > 0) {
        bytes_put(held, piece.text, piece.length);
        piece.text = (char *)held->items;
        piece.length = held->count;
    }
    annotator->text = piece.text;
    log_printer_begin_piece(&annotator->printer, piece.text);
    answer_reports(annotator,
                   time_left_to_hold(annotator) == 0 || piece.is_last || piece.kind == PIECE_PAUSE,
                   !piece.is_last);

    const struct log_position *first_held = log_scanner_held_line(annotator->scanner);
    size_t done = first_held ? (size_t)(first_held->start - annotator->text_start) : piece.length;
    log_printer_end_piece(&annotator->printer, piece.text + done);
    arena_free(&annotator->arena);
    annotator->text_start += done;
    if (held->count == 0 || done > 0)
        annotator->waited_before_hold = annotator->reader->waited;
    if (held->count == 0) {
        bytes_put(held, piece.text + done, piece.length - done);
    } else if (done > 0) {
        held->count -= done;
        memmove(held->items, held->items + done, held->count);
    }
}

/* Text has few NUL bytes. Leading NULs mean a log that has lost its start, not a binary. */
static bool starts_as_binary(struct piece piece)
{
    enum { SAMPLE = 256, MAGIC_SIZE = 4 };
    size_t zero_count = 0;
    for (size_t i = 0; i < SAMPLE && piece.length >= SAMPLE; i++)
        zero_count += !piece.text[i];
    return piece.length >= SAMPLE && memcmp(piece.text, "\0\0\0", MAGIC_SIZE) != 0 &&
           (zero_count >= SAMPLE / 4 || memcmp(piece.text, "\0asm", MAGIC_SIZE) == 0);
}

/* `name` is for the warning about UTF-16, which may begin anywhere. NULL suppresses the warning. */
static void annotate_pieces(struct annotator *annotator, struct piece piece, const char *name)
{
    struct log_reader *reader = annotator->reader;
    for (;;) {
        if (name && log_has_utf16(piece.text, piece.length)) {
            diag_print("warning: %s " LOOKS_LIKE_UTF16, name);
            annotator->has_shown_frame = true;
            name = NULL;
        }
        annotate_piece(annotator, piece);
        if (piece.is_last)
            return;
        if (piece.kind == PIECE_PAUSE)
            log_printer_show_unfinished(&annotator->printer, reader->buffer.bytes,
                                        reader->buffer.end);
        piece = log_reader_next(reader, annotator->held.count > 0
                                            ? MIN(SILENCE_TIMEOUT, time_left_to_hold(annotator))
                                            : WAIT_FOR_EVER);
    }
}

static const char *annotate_log(void *context, struct log_reader *reader, const char *name)
{
    enum { UTF16_SAMPLE = 16 };
    struct annotator *annotator = context;
    annotator->reader = reader;
    annotator->scanner = log_scanner_create(LINE_LIMIT);
    annotator->log_number++;
    annotator->text_start = 0;

    struct piece piece = log_reader_next(reader, WAIT_FOR_EVER);
    /* The first piece may end at an early newline, or have no whole line. */
    struct piece start = {.text = reader->buffer.bytes, .length = reader->buffer.end};
    bool is_binary =
        !log_has_utf16(start.text, MIN(start.length, UTF16_SAMPLE)) && starts_as_binary(start);
    bool is_refused = is_binary && annotator->printer.printer.output.is_terminal;
    if (is_binary && !is_refused)
        diag_print("warning: %s is " NOT_A_LOG, name);
    annotator->has_shown_frame = is_binary;
    if (!is_refused)
        annotate_pieces(annotator, piece, is_binary ? NULL : name);
    log_scanner_free(annotator->scanner);

    if (is_refused)
        return "it is " NOT_A_LOG;
    if (!annotator->has_shown_frame && !reader->error && !reader->is_damaged &&
        !interrupt_has_come() && (annotator->explains || isatty(STDERR_FILENO)))
        diag_print("no frame was recognised in %s; if it has addresses, give -e for their file, "
                   "with --load-address if it is position-independent, or --search or --maps",
                   name);
    return NULL;
}

bool annotate_run(const struct options *options, struct symbolizer *symbolizer)
{
    struct annotator *annotator = memory_zeroed(1, sizeof *annotator);
    annotator->symbolizer = symbolizer;
    annotator->explains = options->explain;
    log_printer_init(&annotator->printer, symbolizer, options->format);

    interrupts_catch();
    bool read_all = logs_read_all(options, symbolizer, annotate_log, annotator);
    interrupts_finish();

    log_printer_free(&annotator->printer);
    messages_free(&annotator->messages);
    VEC_FREE(&annotator->held);
    free(annotator);
    return read_all;
}

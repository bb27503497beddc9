/* --annotate: copies logs through, and adds the source lines under their frames. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/bytes.h"
#include "base/checksum.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/report.h"
#include "base/vec.h"
#include "cli/logs/interrupt.h"
#include "cli/annotate/printer.h"
#include "cli/logs/reader.h"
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
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOT_A_LOG "binary, and no log; give a program with -e, and a core with --core"

enum {
    /* A report's lines are held back while it may still grow. They are printed after this many
     * milliseconds of silence, or of waiting in all. The rest of two seconds is for the answers. */
    SILENCE_TIMEOUT = 500,
    LONGEST_HOLD = 1500,
};

struct annotator {
    struct symbolizer *symbolizer;
    bool explains;
    struct log_printer printer;
    struct arena arena;
    struct table warnings; /* by a hash of each that has been given */
    struct arena warning_arena;

    /* The current log. */
    unsigned log_number;
    struct log_reader reader;
    struct log_scanner *scanner;
    bool has_shown_frame;
    uint64_t waited_before_hold; /* by the reader, when the first of the held lines came */

    /* The part of the log that is not printed yet, and its offset in the log. It is in `held` if an
     * earlier piece left some over, and otherwise in the reader's buffer. */
    const char *text;
    uint64_t text_start;
    byte_vec held;
    struct report_batch batch;
};

static struct remark remark_on(struct annotator *annotator, const struct problem *problem)
{
    return (struct remark){frame_problem_code(problem), problem_text(problem, &annotator->arena)};
}

static const struct problem *doubt_about(const struct result *result)
{
    static const struct problem cut = {PROBLEM_CALLERS_CUT, .limit = CALLER_LIMIT};
    const struct frames *frames = &result->answer.frames;
    bool is_cut = frames->count > CALLER_LIMIT && frames->items[CALLER_LIMIT].inlined;
    return is_cut && !result->frame_doubt ? &cut : result->frame_doubt;
}

/* The text shows other readings, but not that a whole file is in doubt. */
static void warn_once(struct annotator *annotator, const struct problem *doubt, const char *text)
{
    if (doubt->code != PROBLEM_NEWER_THAN_LOG && doubt->code != PROBLEM_TWO_BUILDS_FIT &&
        doubt->code != PROBLEM_LIST_TOO_LONG)
        return;
    uint64_t key = checksum_crc64(text, strlen(text));
    if (table_find(&annotator->warnings, key))
        return;
    table_intern(&annotator->warnings, key, &annotator->warning_arena, sizeof key);
    output_flush(&annotator->printer.printer.output);
    diag_print("warning: %s", text);
}

static void receive(void *context, size_t index, const struct result *result)
{
    struct annotator *annotator = context;
    const struct log_position *line = &annotator->batch.frames[index].line;
    const struct answer *answer = &result->answer;
    /* These two are about a line, and only JSON mentions them. */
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
        remark = (struct remark){reason_code(&answer->reason), cause};

    log_printer_add(&annotator->printer, annotator->text + (line->start - annotator->text_start),
                    line, result, remark);
    if (doubt)
        warn_once(annotator, doubt, remark.text);
    annotator->has_shown_frame = true;
    if (cause && has_frames) {
        output_flush(&annotator->printer.printer.output);
        diag_print("line %" PRIu64 ": %s: %s", line->number, result->binary->path, cause);
    }
}

static void answer_reports(struct annotator *annotator, bool includes_open_report, bool may_go_on)
{
    struct error error;
    annotator->batch = log_scanner_take(annotator->scanner, includes_open_report);
    annotator->batch.log_number = annotator->log_number;
    struct stat log;
    if (annotator->batch.frame_count > 0 && fstat(annotator->reader.descriptor, &log) == 0 &&
        S_ISREG(log.st_mode))
        annotator->batch.written = log.st_mtim;
    if (!symbolizer_run_reports(
            annotator->symbolizer, &annotator->batch,
            &(struct client){NULL, receive, annotator, .may_ask_again = may_go_on}, &error))
        diag_fatal_problem(&error.problem);
    log_scanner_release(annotator->scanner);
}

/* Returns how many more milliseconds the held lines may wait. */
static int time_left_to_hold(const struct annotator *annotator)
{
    uint64_t waited = (annotator->reader.waited - annotator->waited_before_hold) / MILLISECOND;
    return annotator->held.count > 0 ? LONGEST_HOLD - (int)MIN(waited, LONGEST_HOLD) : LONGEST_HOLD;
}

/* Prints all that comes before the open report's unanswered frames, and keeps the rest. */
static void annotate_piece(struct annotator *annotator, struct log_piece piece)
{
    if (piece.kind == PIECE_OF_LONG_LINE)
        log_scanner_skip(annotator->scanner, piece.text, piece.length);
    else
        log_scanner_scan(annotator->scanner, piece.text, piece.length);
    byte_vec *held = &annotator->held;
    if (held->count > 0) {
        bytes_put(held, piece.text, piece.length);
        piece.text = (const char *)held->items;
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
        annotator->waited_before_hold = annotator->reader.waited;
    if (held->count == 0) {
        bytes_put(held, piece.text + done, piece.length - done);
    } else if (done > 0) {
        held->count -= done;
        memmove(held->items, held->items + done, held->count);
    }
}

/* True if the text has a byte-order mark, or every other byte is zero. */
static bool starts_as_utf16(struct log_piece piece)
{
    enum { SAMPLE = 6 };
    const char *text = piece.text;
    if (piece.length >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
        return true;
    for (size_t i = 1; i < MIN(piece.length, SAMPLE); i++)
        if (!text[i] == !text[i - 1])
            return false;
    return piece.length >= SAMPLE;
}

/* Text has few zeros, and a log that has lost its start has nothing else there. */
static bool starts_as_binary(struct log_piece piece)
{
    enum { SAMPLE = 256, MAGIC_SIZE = 4 };
    size_t zero_count = 0;
    for (size_t i = 0; i < SAMPLE && piece.length >= SAMPLE; i++)
        zero_count += !piece.text[i];
    return piece.length >= SAMPLE && memcmp(piece.text, "\0\0\0", MAGIC_SIZE) != 0 &&
           (zero_count >= SAMPLE / 4 || memcmp(piece.text, "\0asm", MAGIC_SIZE) == 0);
}

static void annotate_pieces(struct annotator *annotator, struct log_piece piece)
{
    struct log_reader *reader = &annotator->reader;
    for (;;) {
        annotate_piece(annotator, piece);
        if (piece.is_last)
            return;
        if (piece.kind == PIECE_PAUSE)
            log_printer_show_unfinished(&annotator->printer, reader->buffer, reader->end);
        piece = log_reader_next(reader, annotator->held.count > 0
                                            ? MIN(SILENCE_TIMEOUT, time_left_to_hold(annotator))
                                            : WAIT_FOR_EVER);
    }
}

/* Returns why the log could not be read to its end, or NULL. */
static const char *annotate_descriptor(struct annotator *annotator, int descriptor,
                                       const char *name)
{
    struct log_reader *reader = &annotator->reader;
    log_reader_open(reader, descriptor);
    annotator->scanner = log_scanner_create(LINE_LIMIT);
    annotator->log_number++;
    annotator->text_start = 0;

    struct log_piece piece = log_reader_next(reader, WAIT_FOR_EVER);
    /* The first piece may end at an early newline, or have no whole line. */
    struct log_piece start = {.text = reader->buffer, .length = reader->end};
    bool is_utf16 = starts_as_utf16(start), is_binary = !is_utf16 && starts_as_binary(start);
    bool is_refused = is_binary && annotator->printer.printer.output.is_terminal;
    if (is_utf16)
        diag_print("warning: %s looks like UTF-16; convert it with: iconv -f UTF-16 -t UTF-8",
                   name);
    if (is_binary && !is_refused)
        diag_print("warning: %s is " NOT_A_LOG, name);
    annotator->has_shown_frame = is_utf16 || is_binary;
    if (!is_refused)
        annotate_pieces(annotator, piece);
    log_scanner_free(annotator->scanner);
    log_reader_close(reader);

    if (is_refused)
        return "it is " NOT_A_LOG;
    if (reader->error)
        return strerror(reader->error);
    if (reader->is_damaged)
        return "it is compressed, and damaged or cut short";
    if (!annotator->has_shown_frame && !interrupt_has_come() &&
        (annotator->explains || isatty(STDERR_FILENO)))
        diag_print("no frame was recognised in %s; if it has addresses, give -e for their file, "
                   "with --load-address if it is position-independent, or --search or --maps",
                   name);
    return NULL;
}

/* A log that is also our output would grow as fast as we read it. */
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
    const char *failure;
    if (descriptor < 0)
        failure = strerror(errno);
    else if (is_our_output(descriptor))
        failure = "it is also the output file";
    else
        failure = annotate_descriptor(annotator, descriptor, name);
    if (descriptor >= 0 && !is_stdin)
        close(descriptor);
    if (failure && !interrupt_has_come())
        diag_print("cannot read %s: %s", name, failure);
    return !failure;
}

/* Tells the symbolizer which files are the logs, so that it does not open one that a log names. */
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
    interrupts_catch();
    bool read_all = options->operand_count > 0 || annotate_log(annotator, "-");
    for (size_t i = 0; i < options->operand_count && !interrupt_has_come(); i++)
        read_all &= annotate_log(annotator, options->operands[i]);
    interrupts_finish();

    log_printer_free(&annotator->printer);
    table_free(&annotator->warnings);
    arena_free(&annotator->warning_arena);
    VEC_FREE(&annotator->held);
    free(annotator);
    return read_all;
}

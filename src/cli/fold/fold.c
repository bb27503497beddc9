/* --fold: turns the output of perf script into folded stacks, with all inlined frames. */
#include "base/answer.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/image.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/report.h"
#include "base/sort.h"
#include "base/stack_set.h"
#include "base/threads.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/fold/labels.h"
#include "cli/front_ends.h"
#include "cli/input.h"
#include "cli/logs/logs.h"
#include "cli/logs/reader.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/printer.h"
#include "cli/wording.h"
#include "logs/perf.h"
#include "logs/profile.h"
#include "logs/text.h"
#include "symbolizer/symbolizer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PROGRESS_STEP = 1 << 14, WARM_UP_SAMPLES = 1 << 14, NAMED_CAUSE_LIMIT = 5 };

#define HOW_TO_FOLD "give it the output of: perf script --no-inline"

struct folded_entry {
    uint32_t first, count; /* of its labels, once it has some */
    uint32_t cause;        /* index in `causes`, from 1, of why it is unresolved; or 0 */
    bool is_answered;
};

/* The first reason why a file's frames were not resolved, and how many were not. */
struct cause {
    const char *text;
    uint64_t frame_count;
};

struct session {
    const struct options *options;
    struct symbolizer *symbolizer;
    struct profile profile;
    struct reports reports;
    struct timespec written;
    struct report_batch batch;
    struct folded_entry *entries;
    struct labels labels;
    struct stack_set stacks;
    struct messages messages;
    struct output output;

    struct name_list unresolved_files;
    VEC(struct cause) causes; /* parallel to `unresolved_files` */
    uint64_t frame_count;
    struct arena arena;
};

static const struct log_sink *log_of(const struct session *session)
{
    return &session->options->symbolizer.settings.log;
}

struct reading {
    struct session *session;
    struct log_reader *reader;
    struct piece piece; /* the next */
    uint64_t sample_limit, shown_count;
    bool is_done;
};

/* perf writes 4 KiB at a time. Waking us for each would slow it by a fifth. */
static void let_input_gather(struct piece piece)
{
    enum { SMALL_PIECE = 128 << 10 };
    if (piece.length < SMALL_PIECE && !piece.is_last)
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
}

static void read_samples(void *context)
{
    struct reading *reading = context;
    struct profile *profile = &reading->session->profile;
    while (!reading->is_done && profile->sample_count < reading->sample_limit) {
        if (reading->piece.kind == PIECE_LINES)
            profile_read(profile, reading->piece.text, reading->piece.length);
        if (profile->sample_count - reading->shown_count >= PROGRESS_STEP)
            log_progress(log_of(reading->session), "%" PRIu64 " samples read",
                         reading->shown_count = profile->sample_count);
        let_input_gather(reading->piece);
        reading->is_done = reading->piece.is_last;
        if (!reading->is_done)
            reading->piece = log_reader_next(reading->reader, WAIT_FOR_EVER);
    }
}

static void ignore_result(void *context, size_t index, const struct result *result)
{
    (void)context;
    (void)index;
    (void)result;
}

/* While a thread keeps reading, this looks up the first samples, so that the busiest files get
 * inflated and parsed. The answers are dropped, as only the whole profile shows which files
 * match. */
static void read_while_warming_up(struct reading *reading)
{
    struct session *session = reading->session;
    struct reports *reports = memory_zeroed(1, sizeof *reports);
    struct report_batch batch = profile_make_frames(&session->profile, reports);
    struct helper reader = {0};
    if (helper_start(&reader, HELPER_SPARE_PROCESSOR, read_samples, reading)) {
        struct error error;
        symbolizer_run_reports(session->symbolizer, &batch,
                               &(struct client){.receive = ignore_result, .may_ask_again = true},
                               &error);
        helper_finish(&reader);
    }
    reports_free(reports);
    free(reports);
}

static const char *read_profile(void *context, struct log_reader *reader, const char *name)
{
    (void)name;
    struct session *session = context;
    struct profile *profile = &session->profile;
    uint64_t before = profile->sample_count + profile->other_event_count;
    fcntl(reader->descriptor, F_SETPIPE_SZ, PIPE_SIZE);
    struct reading reading = {session, reader, log_reader_next(reader, WAIT_FOR_EVER),
                              .sample_limit = WARM_UP_SAMPLES};
    if (text_starts_with(
            (struct text){reader->buffer.bytes, reader->buffer.bytes + reader->buffer.end},
            "PERFILE2"))
        return "it is perf's own file; " HOW_TO_FOLD " -i FILE";
    if (log_has_utf16(reader->buffer.bytes, reader->buffer.end))
        return "it " LOOKS_LIKE_UTF16;
    read_samples(&reading);
    reading.sample_limit = UINT64_MAX;
    if (!reading.is_done && before < WARM_UP_SAMPLES)
        read_while_warming_up(&reading);
    read_samples(&reading);
    profile_end_input(profile);
    if (reading.shown_count > 0)
        log_progress(log_of(session), "%s", "");
    struct timespec written = log_reader_time(reader);
    session->written = time_is_later(written, session->written) ? written : session->written;
    if (profile->chains.lines.count == 0 ||
        profile->sample_count + profile->other_event_count == before)
        return "it has no sample with an address; " HOW_TO_FOLD;
    return NULL;
}

/* Answers */

static void blame_file(struct session *session, uint32_t entry, const char *text)
{
    const struct perf_line *line = perf_line_of(&session->profile.chains, entry);
    struct text file = text_is_empty(line->file) ? text_of("[unknown]") : line->file;
    uint32_t number = name_list_intern(&session->unresolved_files, file.start, text_length(file));
    if (number == session->causes.count)
        VEC_PUSH(&session->causes) =
            (struct cause){.text = arena_copy_string(&session->arena, text)};
    session->entries[entry].cause = number + 1;
}

/* Without a line, a name is only the nearest symbol's, which is no better than perf's. */
static bool improves_on(const struct answer *answer, const struct perf_line *line)
{
    const struct frames *frames = &answer->frames;
    return frames->count > 0 &&
           (frames_have_line(frames) || answer->reason.kind == REASON_LINE_ZERO ||
            (text_is_empty(line->symbol) && name_or_null(frames->items[0].function)));
}

static void receive(void *context, size_t index, const struct result *result)
{
    struct session *session = context;
    if (result->frame_doubt)
        messages_warn_of_file(&session->messages, result->frame_doubt, &session->output);
    if (result->is_alternative)
        return;
    uint32_t entry = session->batch.frames[index].entry;
    const struct perf_line *line = perf_line_of(&session->profile.chains, entry);
    const struct answer *answer = &result->answer;
    if (improves_on(answer, line)) {
        size_t first = session->labels.items.count;
        labels_add_answer(&session->labels, result, line);
        session->entries[entry] = (struct folded_entry){
            (uint32_t)first, (uint32_t)(session->labels.items.count - first), .is_answered = true};
    }
    /* Start-up code and stubs never have lines, so there is no advice to give for them. */
    enum reason_kind kind = answer->reason.kind;
    if (line->is_inlined || (!result->problem && (kind == REASON_NONE || kind == REASON_LINE_ZERO ||
                                                  kind == REASON_NO_LINE_TABLE)))
        return;
    struct arena arena = {0};
    const char *cause = result->problem
                            ? problem_text(result->problem, &arena)
                            : reason_text(&answer->reason, answer->position.section, &arena);
    if (result->problem && (result->problem->code == PROBLEM_FRAME_NEEDS_LOAD_ADDRESS ||
                            result->problem->code == PROBLEM_FRAME_NEEDS_CODE))
        cause = "the profile does not say where it was loaded; give perf script -F +dsoff, "
                "if it has that field";
    blame_file(session, entry, cause);
    arena_free(&arena);
}

static void answer_entries(struct session *session)
{
    struct profile *profile = &session->profile;
    session->batch = profile_make_frames(profile, &session->reports);
    session->batch.log_number = 1;
    session->batch.written = session->written;
    session->entries =
        memory_zeroed(profile->chains.lines.count * PERF_ROLE_COUNT, sizeof *session->entries);
    bool is_large = profile->sample_count >= PROGRESS_STEP;
    if (is_large)
        log_progress(log_of(session), "looking up %zu addresses", session->batch.frame_count);
    struct error error;
    if (!symbolizer_run_reports(session->symbolizer, &session->batch,
                                &(struct client){.receive = receive, .context = session}, &error))
        diag_fatal_problem(&error.problem);
    if (is_large)
        log_progress(log_of(session), "%s", "");
}

/* Stacks */

static void push_labels(struct session *session, size_t first, size_t count)
{
    struct stack_set *stacks = &session->stacks;
    VEC_RESERVE(&stacks->items, stacks->items.count + count);
    for (size_t i = first; i < first + count; i++)
        stacks->items.items[stacks->items.count++] = session->labels.items.items[i];
}

static void push_new_labels(struct session *session, size_t first)
{
    push_labels(session, first, session->labels.items.count - first);
    session->labels.items.count = first;
}

static void keep_perfs_name(struct session *session, uint32_t entry)
{
    const struct perf_line *line = perf_line_of(&session->profile.chains, entry);
    size_t first = session->labels.items.count;
    labels_add_line(&session->labels, line, false);
    session->entries[entry].first = (uint32_t)first;
    session->entries[entry].count = (uint32_t)(session->labels.items.count - first);
    if (line->place == PERF_NOWHERE && !line->is_in_kernel)
        blame_file(session, entry,
                   "perf found no file at these addresses; if the code lacks frame pointers, build "
                   "it with -fno-omit-frame-pointer, or record with --call-graph dwarf");
    else if (line->place == PERF_JIT && text_is_empty(line->symbol))
        blame_file(session, entry, "have the JIT compiler write this map of its functions");
}

/* Where we have an answer, it replaces the inlined frames that perf has expanded. */
static void fold_sample(struct session *session, struct summed_stack sample)
{
    const struct profile *profile = &session->profile;
    const uint32_t *command = profile->samples.items.items + sample.first,
                   *end = command + sample.count;
    size_t first_label = session->labels.items.count;
    sample.first = session->stacks.items.count;
    labels_add_command(&session->labels, profile->commands.names.items[*command]);
    if (sample.count == 1 && session->labels.items.count == first_label)
        labels_add_command(&session->labels, "[unknown]");
    push_new_labels(session, first_label);
    bool keeps_inlined = false;
    for (const uint32_t *entry = end - 1; entry > command; entry--) {
        if (profile_is_inside_next(profile, entry, end)) {
            first_label = session->labels.items.count;
            if (keeps_inlined)
                labels_add_line(&session->labels, perf_line_of(&profile->chains, *entry), true);
            push_new_labels(session, first_label);
            continue;
        }
        const struct folded_entry *folded = &session->entries[*entry];
        if (folded->count == 0)
            keep_perfs_name(session, *entry);
        push_labels(session, folded->first, folded->count);
        keeps_inlined = !folded->is_answered && !session->options->outermost;
        session->frame_count += sample.sample_count;
        if (folded->cause)
            session->causes.items[folded->cause - 1].frame_count += sample.sample_count;
    }
    stack_set_add(&session->stacks, sample);
}

/* Orders two stacks as their text would be, in which a label ends in a semicolon or nothing. */
static int compare_stacks(const void *first, const void *second, void *context)
{
    const struct session *session = context;
    const struct summed_stack *a = first, *b = second;
    const uint32_t *x = session->stacks.items.items + a->first,
                   *y = session->stacks.items.items + b->first;
    size_t at = 0;
    while (at < a->count && at < b->count && x[at] == y[at])
        at++;
    if (at == a->count || at == b->count)
        return (a->count > b->count) - (a->count < b->count);
    const char *s = session->labels.distinct.names.items[x[at]],
               *t = session->labels.distinct.names.items[y[at]];
    for (; *s == *t; t++)
        s++;
    int s_end = at + 1 < a->count ? ';' : 0, t_end = at + 1 < b->count ? ';' : 0;
    return (*s ? (unsigned char)*s : s_end) - (*t ? (unsigned char)*t : t_end);
}

static void print_stacks(struct session *session)
{
    struct stack_set *set = &session->stacks;
    struct output *output = &session->output;
    qsort_r(set->stacks.items, set->stacks.count, sizeof *set->stacks.items, compare_stacks,
            session);
    output_expect_much(output);
    for (const struct summed_stack *stack = set->stacks.items;
         stack < set->stacks.items + set->stacks.count; stack++) {
        for (size_t i = 0; i < stack->count; i++) {
            output_name(output,
                        session->labels.distinct.names.items[set->items.items[stack->first + i]]);
            output_bytes(output, i + 1 < stack->count ? ";" : " ", 1);
        }
        output_decimal(output, stack->weight);
        output_string(output, "\n");
    }
    output_flush(output);
}

/* Reports the files whose unresolved frames are at least 1% of all, or with --explain every one. */
static void report_losses(const struct session *session)
{
    const struct profile *profile = &session->profile;
    if (profile->other_event_count > 0)
        diag_print("warning: only the event %s is folded, and not the %" PRIu64
                   " samples of others, such as %s; perf script --per-event-dump parts them",
                   profile->events.names.items[0], profile->other_event_count,
                   profile->events.names.items[1]);
    keyed_vec order = {0};
    for (size_t i = 0; i < session->causes.count; i++)
        VEC_PUSH(&order) = (struct keyed){~session->causes.items[i].frame_count, i};
    sort_keyed(order.items, order.count);
    for (size_t i = 0; i < order.count; i++) {
        const struct cause *cause = &session->causes.items[order.items[i].value];
        uint64_t percent = 100 * cause->frame_count / session->frame_count;
        if (session->options->explain || (i < NAMED_CAUSE_LIMIT && percent > 0))
            diag_print("%s: %" PRIu64 " frames (%" PRIu64 "%%) are not resolved: %s",
                       session->unresolved_files.names.items[order.items[i].value],
                       cause->frame_count, percent, cause->text);
    }
    VEC_FREE(&order);
}

bool fold_run(const struct options *options, struct symbolizer *symbolizer)
{
    struct session *session = memory_zeroed(1, sizeof *session);
    struct profile *profile = &session->profile;
    session->options = session->labels.options = options;
    session->symbolizer = symbolizer;
    output_init(&session->output);
    bool read_all = logs_read_all(options, symbolizer, read_profile, session);
    if (profile->chains.lines.count > 0 && profile->sample_count > 0) {
        answer_entries(session);
        for (size_t i = 0; i < profile->samples.stacks.count; i++)
            fold_sample(session, profile->samples.stacks.items[i]);
        print_stacks(session);
        report_losses(session);
    }

    profile_free(profile);
    reports_free(&session->reports);
    free(session->entries);
    labels_free(&session->labels);
    stack_set_free(&session->stacks);
    messages_free(&session->messages);
    name_list_free(&session->unresolved_files);
    VEC_FREE(&session->causes);
    arena_free(&session->arena);
    free(session);
    return read_all;
}

#include "traces/judge.h"

#include "base/arena.h"
#include "base/build_ids.h"
#include "base/c_string.h"
#include "base/checksum.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "modules/module.h"
#include "traces/files.h"
#include "traces/job.h"
#include "traces/rules.h"

#include <stdlib.h>
#include <string.h>

/* A file that has answered frames without a build ID to confirm it. */
struct used_file {
    uint64_t stamp;
    const char *path, *build_id;
    const char *name; /* in the log */
    uint64_t line;    /* the latest */
    bool may_be_program, is_taken_back;
};

struct judge {
    struct job job;
    VEC(struct judged_frame) judged;
    reading_vec readings;

    /* For the current log. */
    unsigned log_number;
    uint64_t late_count;
    struct table used_by_stamp;
    VEC(struct used_file *) used;
    struct arena arena;
};

struct judge *judge_create(struct judge_options options)
{
    struct judge *judge = memory_zeroed(1, sizeof *judge);
    judge->job.options = options;
    return judge;
}

static void forget_log(struct judge *judge)
{
    table_free(&judge->used_by_stamp);
    VEC_FREE(&judge->used);
    arena_free(&judge->arena);
    judge->late_count = 0;
}

void judge_free(struct judge *judge)
{
    if (!judge)
        return;
    forget_log(judge);
    trace_files_free(&judge->job.files);
    arena_free(&judge->job.arena);
    VEC_FREE(&judge->judged);
    VEC_FREE(&judge->readings);
    free(judge);
}

struct file_rank {
    uint64_t key, rank;
};

/* Numbers the frames' files in order of appearance. Frames without a file name are grouped by
 * address. */
static uint64_t rank_file(struct job *job, struct table *ranks, const struct log_frame *frame)
{
    enum { REGION_BITS = 24 };
    uint64_t key = frame->file ? checksum_crc64(frame->file, strlen(frame->file))
                               : frame->address >> REGION_BITS;
    struct file_rank *file = table_intern(ranks, key, &job->arena, sizeof *file);
    return file->rank = file->rank ? file->rank : table_size(ranks);
}

/* The frames of each file are taken together, so that it is opened once even if the files do not
 * all fit in memory. */
static void place_all_by_text(struct job *job)
{
    const struct report_batch *batch = job->batch;
    struct table ranks = {0};
    keyed_vec order = {0};
    VEC_RESERVE(&order, batch->frame_count);
    for (uint64_t number = 0; number < batch->report_count; number++) {
        struct frame_range all = report_frames(&batch->reports[number]);
        for (size_t i = all.first; i < all.end; i++) {
            const struct log_frame *frame = &job->frames[i];
            bool is_as_above = i > 0 && frame->file && frame->file == frame[-1].file;
            uint64_t rank = is_as_above ? VEC_LAST(&order).key : rank_file(job, &ranks, frame);
            VEC_PUSH(&order) = (struct keyed){rank, number << 32 | i};
        }
    }
    sort_keyed(order.items, order.count);
    for (size_t i = 0; i < order.count; i++) {
        job->report = &batch->reports[order.items[i].value >> 32];
        place_by_text(job, (uint32_t)order.items[i].value);
    }
    VEC_FREE(&order);
    table_free(&ranks);
}

/* Returns the frame's site in the file that answered it in an earlier run, or NULL. */
static const struct site *earlier_site(const struct job *job, size_t index)
{
    const struct site *site = job->judged[index].sites;
    while (site && site->build->file->stamp != job->frames[index].file_stamp)
        site = site->next;
    return site;
}

/* A frame that was answered before its file changed says nothing about the new file. */
static void drop_outdated_frames(struct job *job)
{
    for (size_t i = job->report->first_frame; i < report_frames(job->report).end; i++)
        if (job->frames[i].outcome != FRAME_UNANSWERED && job->judged[i].sites &&
            !earlier_site(job, i))
            job->judged[i] = (struct judged_frame){.is_refused = true};
}

static void check_report(struct job *job)
{
    place_by_loads(job);
    drop_outdated_frames(job);
    read_stacks(job);
    check_files(job);
}

/* If the frames contradict the file that a stated build ID names, the ID is another process's. The
 * report is then judged again, ignoring IDs stated on other lines. */
static void recheck_without_stated_ids(struct job *job)
{
    struct frame_range all = report_frames(job->report);
    for (size_t i = all.first; i < all.end; i++) {
        for (const struct site *site = job->judged[i].sites; site; site = site->next)
            site->build->file->loads = NULL;
        job->judged[i] = (struct judged_frame){0};
        place_by_text(job, i);
    }
    check_report(job);
    job->doubts_stated_ids = false;
}

/* Applies rules 1 and 2, the only ones that read files. */
static struct module *place_and_check(void *context)
{
    struct judge *judge = context;
    struct job *job = &judge->job;
    const struct report_batch *batch = job->batch;
    trace_files_free(&job->files);
    arena_reset(&job->arena);
    job->files = (struct trace_files){job->options.modules, .arena = &job->arena};
    job->answer = NULL;
    job->map_processes = arena_alloc(&job->arena, batch->report_count, sizeof *job->map_processes);
    VEC_RESERVE(&judge->judged, batch->frame_count);
    job->judged = memset(judge->judged.items, 0, batch->frame_count * sizeof *job->judged);

    place_all_by_text(job);
    for (size_t i = 0; i < batch->report_count; i++) {
        job->report = &batch->reports[i];
        check_report(job);
        if (job->doubts_stated_ids)
            recheck_without_stated_ids(job);
        process_close(job->map_processes[i]);
    }
    return trace_files_find_damage(&job->files);
}

static struct used_file *note_use(struct judge *judge, const struct log_frame *frame,
                                  const struct trace_file *file)
{
    struct used_file *used =
        table_intern(&judge->used_by_stamp, file->stamp, &judge->arena, sizeof *used);
    if (!used->path) {
        used->path = arena_copy_string(&judge->arena, file->path);
        used->build_id = arena_copy_or_null(&judge->arena, file->build_id);
        used->name = arena_copy_string(&judge->arena, frame->file ? frame->file : file->stem);
        used->may_be_program = !frame->file && file->is_main;
        VEC_PUSH(&judge->used) = used;
        judge->late_count = 0;
    }
    return used;
}

static void warn_of_disproved_lines(const struct judge *judge, struct used_file *used)
{
    if (!used->is_taken_back)
        log_warning(judge->job.options.log, PROBLEM_LINES_DISPROVED, .subject = used->path);
    used->is_taken_back = true;
}

/* Warns if a build ID later in the log disproves answers that have already been delivered. */
static void check_late_ids(struct judge *judge, const struct build_ids *ids)
{
    for (size_t i = 0; judge->late_count != ids->late_count && i < judge->used.count; i++) {
        struct used_file *used = judge->used.items[i];
        const char *id = build_ids_find_late(ids, used->name, used->line);
        if (!id && used->may_be_program)
            id = build_ids_find_late(ids, NULL, used->line);
        if (id && used->build_id && strcmp(id, used->build_id) != 0)
            warn_of_disproved_lines(judge, used);
    }
    judge->late_count = ids->late_count;
}

static void show_frames(struct judge *judge)
{
    struct job *job = &judge->job;
    struct used_file *used = NULL;
    for (size_t i = 0; i < job->batch->frame_count; i++) {
        struct log_frame *frame = &job->frames[i];
        if (frame->outcome != FRAME_UNANSWERED) {
            const struct site *site =
                frame->outcome == FRAME_GOT_LINES ? earlier_site(job, i) : NULL;
            if (site && site->check->rejection && site->check->load->contradiction)
                warn_of_disproved_lines(judge, note_use(judge, frame, site->build->file));
            continue;
        }
        const struct site *site = show_frame(job, i, &judge->readings),
                          *first = job->judged[i].sites;
        frame->outcome = site ? FRAME_GOT_LINES : FRAME_GOT_NO_LINES;
        frame->file_stamp = first ? (site ? site : first)->build->file->stamp : 0;
        if (!site || site->check->matches_build_id)
            continue;
        if (!used || used->stamp != site->build->file->stamp)
            used = note_use(judge, frame, site->build->file);
        used->line = frame->line.number;
    }
}

const reading_vec *judge_reports(struct judge *judge, const struct report_batch *batch)
{
    if (judge->log_number != batch->log_number)
        forget_log(judge);
    judge->log_number = batch->log_number;
    judge->job.batch = batch;
    judge->job.frames = batch->frames;
    judge->readings.count = 0;
    if (batch->frame_count > 0) {
        module_ask(place_and_check, judge);
        show_frames(judge);
    }
    check_late_ids(judge, batch->build_ids);
    return &judge->readings;
}

struct found_module judge_find_module(struct judge *judge, struct trace_file *file)
{
    return trace_file_find_module(&judge->job.files, file);
}

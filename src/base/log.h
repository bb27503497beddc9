/* Messages that do not end an operation: warnings, details, damage and progress. The program
 * decides where they go. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/compiler.h"
#include "base/problem.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum message_kind {
    MESSAGE_WARNING,
    MESSAGE_DETAIL,   /* a step that was taken, such as a file that was tried */
    MESSAGE_PROGRESS, /* replaces the last such message; an empty one ends the series */
};

/* Zero is a sink that drops everything. */
struct log_sink {
    /* Any thread may call it. A warning has a problem and an empty message. A detail has a message,
     * and may have a problem to print after the message. Names come from files, so they can hold
     * any bytes. */
    void (*write)(void *context, enum message_kind kind, const char *message,
                  const struct problem *problem);
    void *context;
    bool wants_details;
};

extern const struct log_sink log_silence;

void log_message(const struct log_sink *sink, enum message_kind kind, const struct problem *problem,
                 const char *format, ...) PRINTF_LIKE(4);

#define log_warning(sink, ...) log_message((sink), MESSAGE_WARNING, PROBLEM(__VA_ARGS__), "%s", "")
#define log_detail(sink, ...) log_message((sink), MESSAGE_DETAIL, NULL, __VA_ARGS__)
#define log_failed_step(sink, problem, ...)                                                        \
    log_message((sink), MESSAGE_DETAIL, (problem), __VA_ARGS__)
#define log_progress(sink, ...) log_message((sink), MESSAGE_PROGRESS, NULL, __VA_ARGS__)

/* Remembers that a file is damaged. One fault breaks many records, so it is reported once. */
struct damage {
    const char *path;
    const struct log_sink *log;
    atomic_bool found;
};

/* The path and the sink must outlive it. */
void damage_init(struct damage *damage, const char *path, const struct log_sink *log);

void damage_report(struct damage *damage, const char *section, uint64_t offset,
                   const char *problem);

/* Returns how many bytes in all may be read from a table of `size` bytes. Records can refer to the
 * same bytes any number of times, and this limit keeps the work linear. */
static inline uint64_t reread_limit(uint64_t size)
{
    return 32 * size + (8 << 20);
}

#define REREAD_PROBLEM "the same bytes are referred to too often"

/* Reports how far a long job has come, as a percentage that only rises. For one thread. */
struct progress {
    const struct log_sink *log;
    const char *action, *path; /* a verb such as "indexing", and the file that it applies to */
    unsigned stage_start, stage_end;
    unsigned next_percent; /* the lowest that has not been reported */
};

/* Begins the next stage, which takes the job up to this percentage. */
void progress_begin_stage(struct progress *progress, unsigned end);

/* Says how much of the stage is done. */
void progress_report(struct progress *progress, uint64_t done, uint64_t total);

void progress_end(const struct progress *progress);

#endif

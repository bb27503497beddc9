#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

enum { MESSAGE_LIMIT = 8192 };

const struct log_sink log_silence;

void log_message(const struct log_sink *sink, enum message_kind kind, const struct problem *problem,
                 const char *format, ...)
{
    if (!sink->write || (kind == MESSAGE_DETAIL && !sink->wants_details))
        return;
    char message[MESSAGE_LIMIT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    sink->write(sink->context, kind, message, problem);
}

void damage_init(struct damage *damage, const char *path, const struct log_sink *log)
{
    *damage = (struct damage){.path = path, .log = log};
}

void damage_report(struct damage *damage, const char *section, uint64_t offset, const char *problem)
{
    if (!atomic_exchange(&damage->found, true))
        log_warning(damage->log, PROBLEM_DAMAGED, .subject = damage->path, .other = section,
                    .number = offset, .detail = problem);
}

void progress_begin_stage(struct progress *progress, unsigned end)
{
    progress->stage_start = progress->stage_end;
    progress->stage_end = end;
    progress_report(progress, 0, 1);
}

void progress_report(struct progress *progress, uint64_t done, uint64_t total)
{
    if (done >= total)
        return;
    unsigned share = progress->stage_end - progress->stage_start;
    unsigned percent = progress->stage_start + (unsigned)(done * share / total);
    if (percent < progress->next_percent)
        return;
    log_progress(progress->log, "%s '%s': %u%%", progress->action, progress->path, percent);
    progress->next_percent = percent + 1;
}

void progress_end(const struct progress *progress)
{
    log_progress(progress->log, "%s", "");
}

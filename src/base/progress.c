#include "base/progress.h"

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

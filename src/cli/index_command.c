#include "cli/index_command.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/error.h"
#include "cli/cache_writer.h"
#include "cli/diag.h"
#include "cli/explain.h"
#include "symbolize/cache_fill.h"
#include "symbolize/module.h"
#include "symbolize/saved_index.h"

#include <signal.h>
#include <sys/stat.h>

static bool fill_cache(const struct files *files)
{
    bool is_in_background = cache_writer_is_us();
    if (is_in_background)
        cache_writer_step_back();
    umask(S_IRWXG | S_IRWXO);
    struct error error;
    bool is_filled = module_fill_cache(files->main, !is_in_background, &error);
    if (!is_filled)
        diag_print("cannot fill the cache: %s", error.message);
    return is_filled;
}

static bool write_file(const struct options *options, const struct files *files)
{
    struct error error;
    struct reason shortfall;
    if (!module_write_index(files->main, options->index_path, &shortfall, &error)) {
        diag_print("%s", error.message);
        return false;
    }
    struct arena arena = {0};
    const char *cause = explain_reason(&shortfall, NULL, &arena);
    if (cause)
        diag_print("warning: %s: the index is incomplete: %s", module_path(files->main), cause);
    arena_free(&arena);
    return true;
}

bool index_command_run(const struct options *options, const struct files *files)
{
    /* Past a limit on file size, a failed write lets us remove the partial file. */
    signal(SIGXFSZ, SIG_IGN);
    return options->index_path ? write_file(options, files) : fill_cache(files);
}

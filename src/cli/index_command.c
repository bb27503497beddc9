#include "cli/index_command.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/error.h"
#include "cli/diag.h"
#include "cli/explain.h"
#include "symbolize/module.h"
#include "symbolize/saved_index.h"

#include <signal.h>

bool index_command_run(const struct options *options, const struct files *files)
{
    /* Past a limit on file size, a failed write lets us remove the partial file. */
    signal(SIGXFSZ, SIG_IGN);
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

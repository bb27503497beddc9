/* fast-addr2line: turns addresses into source locations.
 * SPDX-License-Identifier: GPL-3.0-or-later */
#include "base/answer.h"
#include "base/arena.h"
#include "base/c_string.h"
#include "base/compiler.h"
#include "base/problem.h"
#include "cli/diag.h"
#include "cli/front_ends.h"
#include "cli/options.h"
#include "cli/wording.h"
#include "symbolizer/symbolizer.h"

#include <libiberty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool fill_cache(struct symbolizer *symbolizer)
{
    struct error error;
    bool is_in_background = strcmp(diag_program(), CACHE_WRITER_NAME) == 0;
    bool is_filled = symbolizer_fill_cache(symbolizer, is_in_background, &error);
    if (!is_filled)
        diag_problem("cannot fill the cache: ", &error.problem);
    return is_filled;
}

static bool write_index(struct symbolizer *symbolizer, const char *path)
{
    struct error error;
    struct reason shortfall;
    if (!symbolizer_write_index(symbolizer, path, &shortfall, &error)) {
        diag_problem("", &error.problem);
        return false;
    }
    struct arena arena = {0};
    const char *cause = reason_text(&shortfall, NULL, &arena);
    if (cause)
        diag_print("warning: %s: the index is incomplete: %s", symbolizer_main_path(symbolizer),
                   cause);
    arena_free(&arena);
    return true;
}

static bool run(const struct options *options)
{
    struct error error;
    struct symbolizer *symbolizer = symbolizer_open(&options->symbolizer, &error);
    if (!symbolizer) {
        if (error.problem.code != PROBLEM_EMPTY_FILE) /* GNU fails silently on an empty file. */
            diag_problem("", &error.problem);
        if (!options->symbolizer.reads_logs && !options->reverses)
            gnu_advise(options);
        return false;
    }

    bool succeeded = true;
    if (options->writes_index) {
        /* Past RLIMIT_FSIZE, the write then fails instead of killing us, so we can remove the
         * partial file. */
        signal(SIGXFSZ, SIG_IGN);
        succeeded = options->index_path ? write_index(symbolizer, options->index_path)
                                        : fill_cache(symbolizer);
    } else if (options->annotate) {
        succeeded = annotate_run(options, symbolizer);
    } else if (options->folds) {
        succeeded = fold_run(options, symbolizer);
    } else if (options->reverses) {
        reverse_run(options, symbolizer);
    } else {
        gnu_run(options, symbolizer);
    }
    /* Closing only frees, which takes up to a twentieth of a run. Exiting at once leaves the
     * options in place for a thread that is still reading ahead. */
    if (!CHECKS_FOR_LEAKS)
        exit(succeeded ? EXIT_SUCCESS : EXIT_FAILURE);
    symbolizer_close(symbolizer);
    return succeeded;
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXIT_FAILURE;
    diag_set_program(argv[0]);
    diag_catch_faults();
    /* Like the sanitizers, we allow the name a suffix, such as a version. */
    if (starts_with(lbasename(argv[0]), "llvm-symbolizer")) {
        llvm_run(argc, argv);
        return EXIT_SUCCESS;
    }

    struct options options;
    options_parse(&options, argc, argv);
    bool succeeded = run(&options);
    options_free(&options);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

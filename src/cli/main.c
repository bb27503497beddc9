/* fast-addr2line: turns addresses into source locations.
 * SPDX-License-Identifier: GPL-3.0-or-later */
#include "cli/annotate.h"
#include "cli/diag.h"
#include "cli/files.h"
#include "cli/index_command.h"
#include "cli/llvm_session.h"
#include "cli/options.h"
#include "cli/session.h"

#include <stdbool.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXIT_FAILURE;
    diag_set_program(argv[0]);
    diag_catch_truncation();
    if (llvm_session_is_wanted(argv[0])) {
        llvm_session_run(argc, argv);
        return EXIT_SUCCESS;
    }

    struct options options;
    options_parse(&options, argc, argv);
    struct files files;
    bool succeeded = files_open(&files, &options);
    if (succeeded && options.writes_index)
        succeeded = index_command_run(&options, &files);
    else if (succeeded && options.annotate)
        succeeded = annotate_run(&options, &files);
    else if (succeeded)
        session_run(&options, &files);
    files_close(&files);
    options_free(&options);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

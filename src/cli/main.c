/* fast-addr2line: turns addresses into source locations.
 * SPDX-License-Identifier: GPL-3.0-or-later */
#include "cli/diag.h"
#include "cli/options.h"
#include "cli/session.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXIT_FAILURE;
    diag_set_program(argv[0]);
    diag_catch_truncation();

    struct options options;
    options_parse(&options, argc, argv);
    int status = session_run(&options);
    options_free(&options);
    return status;
}

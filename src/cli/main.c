/* fast-addr2line: turns addresses into source locations.
 * SPDX-License-Identifier: GPL-3.0-or-later */
#include "cli/session.h"
#include "object/libbfd.h"

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXIT_FAILURE;
    diag_set_program(argv[0]);
    libbfd_start();

    struct options options;
    options_parse(&options, argc, argv);

    struct open_failure failure;
    struct object *object = object_open(options.file, options.target, &failure);
    if (object)
        session_run(&options, object);
    else if (*failure.message)
        diag_print("%s", failure.message);

    int status = object ? EXIT_SUCCESS : EXIT_FAILURE;
    object_close(object);
    options_free(&options);
    return status;
}

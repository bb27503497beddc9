#include "cli/usage.h"

#include "base/log.h"
#include "cli/diag.h"
#include "symbolize/module.h"

#include <config.h>
#include <stdbool.h>
#include <stdlib.h>

static const char description[] =
    "Turn addresses, or symbol+offset, into source files, lines and functions.\n"
    "Without addresses on the command line, read one a line from standard input.\n"
    "\n"
    "Input:\n"
    "  -e, --exe=FILE             the binary (default: a.out)\n"
    "  -b, --target=BFDNAME       its format, if it is not recognised\n"
    "  -j, --section=NAME         addresses are offsets in this section\n"
    "      --load-address=ADDR    addresses are from a run that loaded FILE at ADDR\n"
    "      --return-address       addresses are return addresses; report each call\n"
    "      --all                  list every address where the line table changes\n"
    "  @FILE                      read further arguments from FILE\n"
    "\n"
    "Output:\n"
    "  -a, --addresses            print the address before each answer\n"
    "  -f, --functions            print function names\n"
    "  -i, --inlines              print the callers of inlined code\n"
    "      --outermost            print only the function that was not inlined\n"
    "  -p, --pretty-print         print each frame on one line\n"
    "  -s, --basenames            print file names without directories\n"
    "  -C, --demangle[=STYLE]     demangle function names\n"
    "  -R, --recurse-limit        limit the demangler's recursion (default)\n"
    "  -r, --no-recurse-limit     do not limit it\n"
    "      --json                 print one JSON object for each address\n"
    "\n"
    "Debug information:\n"
    "      --explain              say on stderr which files are used, and why an\n"
    "                             address is not resolved\n"
    "      --debug-file-directory=DIR\n"
    "                             look for debug files here first; may be repeated\n"
    "      --debuginfod           fetch missing debug files from $DEBUGINFOD_URLS\n"
    "      --resolver=auto|bfd    'bfd' leaves every look-up to libbfd\n"
    "\n"
    "  -h, --help                 print this text\n"
    "  -v, --version              print the version\n"
    "\n"
    "Options in $ADDR2LINE_OPTIONS are read before the command line.\n"
    "\n";

void usage_print(FILE *stream)
{
    fprintf(stream, "Usage: %s [option(s)] [addr(s)]\n%s", diag_program(), description);
    /* syzkaller looks for this line. */
    fprintf(stream, "%s: supported targets:", diag_program());
    struct log_sink log = diag_log_sink(false);
    const char **targets = module_target_names(&log);
    for (const char **target = targets; target && *target; target++)
        fprintf(stream, " %s", *target);
    fputc('\n', stream);
    free(targets);
}

void usage_print_version(void)
{
    puts("addr2line (" PACKAGE_NAME ") " PACKAGE_VERSION "\n"
         "Built with BFD " LIBBFD_VERSION ".\n"
         "This is free software, under the GPL, version 3 or later. It has no warranty.");
}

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
    "Look up addresses in a file:\n"
    "  -e, --exe=FILE             the binary (default: a.out)\n"
    "  -b, --target=BFDNAME       its format, if it is not recognised\n"
    "  -j, --section=NAME         addresses are offsets in this section\n"
    "  -a, --addresses            print the address before each answer\n"
    "  -f, --functions            print function names\n"
    "  -i, --inlines              print the callers of inlined code\n"
    "  -p, --pretty-print         print each frame on one line\n"
    "  -s, --basenames            print file names without directories\n"
    "  -C, --demangle[=STYLE]     demangle function names\n"
    "  -R, --recurse-limit        limit the demangler's recursion (default)\n"
    "  -r, --no-recurse-limit     do not limit it\n"
    "  -h, --help                 print this text\n"
    "  -v, --version              print the version\n"
    "  @FILE                      read further arguments from FILE\n"
    "\n"
    "Read a crash log:\n"
    "      --annotate             copy the logs that are named, or standard input,\n"
    "                             and add the source lines under each frame\n"
    "\n"
    "Say what the addresses are:\n"
    "      --return-address       return addresses; report each call\n"
    "      --load-address=ADDR    from a run that loaded FILE at ADDR\n"
    "      --maps=FILE            from a process with these /proc/PID/maps\n"
    "      --pid=PID              from this running process\n"
    "      --core=FILE            from the process that left this core file\n"
    "      --file-offset          offsets in FILE\n"
    "      --all                  read none; list all where the line table changes\n"
    "\n"
    "Change the answers' form:\n"
    "      --outermost            print only the function that was not inlined\n"
    "      --relativenames        leave out the compilation directory\n"
    "      --context=N            show N lines of source on each side of a frame\n"
    "      --json                 print one JSON object for each answer\n"
    "\n"
    "Find files and debug information:\n"
    "      --explain              say on stderr which files are used, and why an\n"
    "                             address is not resolved\n"
    "      --search=DIR           look anywhere below DIR; may be repeated\n"
    "      --build-id=HEX         find the binary by its build ID, in place of -e\n"
    "      --debug-file-directory=DIR\n"
    "                             look for debug files here first; may be repeated\n"
    "      --debuginfod           fetch missing debug files from $DEBUGINFOD_URLS\n"
    "      --resolver=auto|bfd    'bfd' leaves every look-up to libbfd\n"
    "\n"
    "Answer sooner:\n"
    "      --write-index=OUT      save all of FILE's answers; then use -e OUT\n"
    "      --cache[=DIR]          keep indexes of large files, and answer from them;\n"
    "                             with --write-index and no name, make FILE's now\n"
    "      --cache-size=SIZE      the most that the cache may hold (default: 1G)\n"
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

void usage_print_version(const char *tool)
{
    printf("%s (" PACKAGE_NAME ") " PACKAGE_VERSION "\n"
           "Built with BFD " LIBBFD_VERSION ".\n"
           "This is free software, under the GPL, version 3 or later. It has no warranty.\n",
           tool);
}

#include "cli/options.h"

#include <config.h>

#include "base/answer.h"
#include "base/build_ids.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/input.h"

#include <demangle.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <libiberty.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define OPTIONS_VARIABLE "ADDR2LINE_OPTIONS"

enum { DEFAULT_CACHE_SIZE = 1 << 30, CONTEXT_LINE_LIMIT = 1000 };

enum {
    OPTION_ALL = UCHAR_MAX + 1,
    OPTION_ANNOTATE,
    OPTION_BUILD_ID,
    OPTION_CACHE,
    OPTION_CACHE_SIZE,
    OPTION_CONTEXT,
    OPTION_CORE,
    OPTION_DEBUG_FILE_DIRECTORY,
    OPTION_DEBUGINFOD,
    OPTION_EXPLAIN,
    OPTION_FILE_OFFSET,
    OPTION_FOLD,
    OPTION_JSON,
    OPTION_KALLSYMS,
    OPTION_LOAD_ADDRESS,
    OPTION_MAPS,
    OPTION_OUTERMOST,
    OPTION_PID,
    OPTION_RELATIVENAMES,
    OPTION_RESOLVER,
    OPTION_RETURN_ADDRESS,
    OPTION_REVERSE,
    OPTION_SEARCH,
    OPTION_SKIP_LINE_ZERO,
    OPTION_WRITE_INDEX,
};

static const char short_options[] = "ab:Ce:fHhij:pRrsVv";

static const struct option long_options[] = {
    {"addresses", no_argument, NULL, 'a'},
    {"basenames", no_argument, NULL, 's'},
    {"demangle", optional_argument, NULL, 'C'},
    {"exe", required_argument, NULL, 'e'},
    {"functions", no_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},
    {"inlines", no_argument, NULL, 'i'},
    {"no-recurse-limit", no_argument, NULL, 'r'},
    {"no-recursion-limit", no_argument, NULL, 'r'},
    {"pretty-print", no_argument, NULL, 'p'},
    {"recurse-limit", no_argument, NULL, 'R'},
    {"recursion-limit", no_argument, NULL, 'R'},
    {"section", required_argument, NULL, 'j'},
    {"target", required_argument, NULL, 'b'},
    {"version", no_argument, NULL, 'v'},

    {"all", no_argument, NULL, OPTION_ALL},
    {"annotate", no_argument, NULL, OPTION_ANNOTATE},
    {"build-id", required_argument, NULL, OPTION_BUILD_ID},
    {"cache", optional_argument, NULL, OPTION_CACHE},
    {"cache-size", required_argument, NULL, OPTION_CACHE_SIZE},
    {"context", required_argument, NULL, OPTION_CONTEXT},
    {"core", required_argument, NULL, OPTION_CORE},
    {"debug-file-directory", required_argument, NULL, OPTION_DEBUG_FILE_DIRECTORY},
    {"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD},
    {"explain", no_argument, NULL, OPTION_EXPLAIN},
    {"file-offset", no_argument, NULL, OPTION_FILE_OFFSET},
    {"fold", optional_argument, NULL, OPTION_FOLD},
    {"json", no_argument, NULL, OPTION_JSON},
    {"kallsyms", optional_argument, NULL, OPTION_KALLSYMS},
    {"load-address", required_argument, NULL, OPTION_LOAD_ADDRESS},
    {"maps", required_argument, NULL, OPTION_MAPS},
    {"outermost", no_argument, NULL, OPTION_OUTERMOST},
    {"pid", required_argument, NULL, OPTION_PID},
    {"relativenames", no_argument, NULL, OPTION_RELATIVENAMES},
    {"resolver", required_argument, NULL, OPTION_RESOLVER},
    {"return-address", no_argument, NULL, OPTION_RETURN_ADDRESS},
    {"reverse", no_argument, NULL, OPTION_REVERSE},
    {"search", required_argument, NULL, OPTION_SEARCH},
    {"skip-line-zero", no_argument, NULL, OPTION_SKIP_LINE_ZERO},
    {"write-index", optional_argument, NULL, OPTION_WRITE_INDEX},

    /* Abbreviations that GNU or an earlier release accepts, which newer options would otherwise
     * make ambiguous. */
    {"a", no_argument, NULL, 'a'},
    {"b", no_argument, NULL, 's'},
    {"d", optional_argument, NULL, 'C'},
    {"de", optional_argument, NULL, 'C'},
    {"e", required_argument, NULL, 'e'},
    {"ex", required_argument, NULL, 'e'},
    {"f", no_argument, NULL, 'f'},
    {"p", no_argument, NULL, 'p'},
    {"r", no_argument, NULL, 'R'},
    {"re", no_argument, NULL, 'R'},
    {"s", required_argument, NULL, 'j'},
    {"se", required_argument, NULL, 'j'},
    {0},
};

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
    "Read a profile:\n"
    "      --fold[=lines]         turn the output of perf script into folded stacks\n"
    "                             with inlined frames, and if asked their lines\n"
    "\n"
    "Go the other way:\n"
    "      --reverse              read FILE:LINE or functions, and print their code\n"
    "\n"
    "Say what the addresses are:\n"
    "      --return-address       return addresses; report each call\n"
    "      --load-address=ADDR    from a run that loaded FILE at ADDR\n"
    "      --maps=FILE            from a process with these /proc/PID/maps\n"
    "      --pid=PID              from this running process\n"
    "      --core=FILE            from the process that left this core file\n"
    "      --kallsyms[=FILE]      from the running kernel and its modules, or from\n"
    "                             the one with this /proc/kallsyms or System.map\n"
    "      --file-offset          offsets in FILE\n"
    "      --all                  read none; list all where the line table changes\n"
    "\n"
    "Change the answers' form:\n"
    "      --outermost            print only the function that was not inlined\n"
    "      --relativenames        leave out the compilation directory\n"
    "      --skip-line-zero       for code without a line, give the line before it\n"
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

/* Failures to write are ignored: clients probe with --help while stdout is closed. */
static void print_usage(FILE *stream)
{
    fprintf(stream, "Usage: %s [option(s)] [addr(s)]\n%s", diag_program(), description);
    /* syzkaller looks for this line. */
    fprintf(stream, "%s: supported targets:", diag_program());
    struct log_sink log = diag_log_sink(false);
    const char **targets = symbolizer_target_names(&log);
    for (const char **target = targets; target && *target; target++)
        fprintf(stream, " %s", *target);
    fputc('\n', stream);
    free(targets);
}

void options_print_version(const char *title)
{
    printf("%s\n"
           "Built with BFD " LIBBFD_VERSION ".\n"
           "This is free software, under the GPL, version 3 or later. It has no warranty.\n",
           title);
}

static enum demangling_styles parse_demangling_style(const char *name)
{
    enum demangling_styles style = cplus_demangle_name_to_style(name);
    if (style == unknown_demangling)
        diag_fatal("unknown demangling style `%s'", name);
    return style;
}

static uint64_t parse_load_address(const char *text)
{
    char *end;
    errno = 0;
    uint64_t address = strtoull(text, &end, 16);
    if (!ISXDIGIT(text[strspn(text, WHITESPACE)]) || errno != 0 ||
        end[strspn(end, WHITESPACE)] != '\0')
        diag_fatal("--load-address: '%s' is not a hexadecimal address", text);
    return address;
}

static unsigned parse_decimal(const char *option, const char *text, unsigned lowest,
                              unsigned highest)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    if (!ISDIGIT(text[strspn(text, WHITESPACE)]) || end[strspn(end, WHITESPACE)] != '\0' ||
        number < lowest || number > highest)
        diag_fatal("%s: '%s' is not a number from %u to %u", option, text, lowest, highest);
    return (unsigned)number;
}

static uint64_t parse_cache_size(const char *text)
{
    static const char units[] = "KMGT";
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, TOUPPER(*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (!ISDIGIT(*text) || errno != 0 || end[unit != NULL] != '\0' || number > UINT64_MAX >> shift)
        diag_fatal("--cache-size: '%s' is not a size, such as 500M or 2G", text);
    return number << shift;
}

static const char *parse_build_id(const char *text, struct arena *arena)
{
    char *id = arena_copy_string(arena, text + strspn(text, WHITESPACE));
    id += strncasecmp(id, "0x", 2) == 0 ? 2 : 0;
    char *end = id;
    for (const char *at = id; *at; at++)
        if (!strchr("-{}<>", *at)) /* as a UUID is written */
            *end++ = *at;
    *end = '\0';
    size_t length = strspn(id, HEX_DIGITS);
    const char *digits = build_id_with_pdb_age(arena_copy_text(arena, id, length), arena);
    if (length == 0 || strlen(digits) % 2 != 0 ||
        id[length + strspn(id + length, WHITESPACE)] != '\0')
        diag_fatal("--build-id: '%s' is not an even number of hexadecimal digits", text);
    return digits;
}

static bool parse_is_bfd_resolver(const char *name)
{
    if (strcasecmp(name, "bfd") != 0 && strcasecmp(name, "auto") != 0)
        diag_fatal("--resolver: '%s' is neither 'auto' nor 'bfd'", name);
    return strcasecmp(name, "bfd") == 0;
}

/* No shell expands the tilde in --option=~/path, or in a variable's value. */
static const char *expand_home(const char *path, struct arena *arena)
{
    const char *home = getenv("HOME");
    if (!path || !home || path[0] != '~' || (path[1] != '/' && path[1] != '\0'))
        return path;
    return arena_printf(arena, "%s%s", home, path + 1);
}

/* A directory that does not exist is allowed, so that a setting can be shared between machines. */
static const char *check_directory(const char *option, const char *path)
{
    struct stat status;
    if (!*path || (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)))
        diag_fatal("%s: '%s' is not a directory", option, path);
    return path;
}

static void apply_option(struct options *options, int option, const char *argument)
{
    struct settings *settings = &options->symbolizer.settings;
    switch (option) {
    case 'a':
        options->format.addresses = true;
        break;
    case 'b':
        settings->target = argument;
        break;
    case 'C':
        options->format.demangle = true;
        if (argument)
            settings->demangler.style = parse_demangling_style(argument);
        break;
    case 'e':
        if (options->symbolizer.file)
            VEC_PUSH(&settings->other_binaries) = options->symbolizer.file;
        options->symbolizer.file = argument;
        break;
    case 'f':
        options->format.functions = true;
        break;
    case 'i':
        options->inlines = true;
        break;
    case 'j':
        options->symbolizer.section = argument;
        break;
    case 'p':
        options->format.pretty = true;
        break;
    case 'R':
        settings->demangler.lifts_recursion_limit = false;
        break;
    case 'r':
        settings->demangler.lifts_recursion_limit = true;
        break;
    case 's':
        options->format.basenames = true;
        break;
    case OPTION_ALL:
        options->list_all = options->format.addresses = true;
        break;
    case OPTION_ANNOTATE:
        options->annotate = true;
        break;
    case OPTION_BUILD_ID:
        options->symbolizer.build_id = parse_build_id(argument, &options->arena);
        break;
    case OPTION_CACHE:
        if (argument && !*argument)
            diag_fatal("--cache: '' is not a directory");
        settings->cache.is_enabled = true;
        settings->cache.folder = expand_home(argument, &options->arena);
        break;
    case OPTION_CACHE_SIZE:
        settings->cache.size_limit = parse_cache_size(argument);
        break;
    case OPTION_CONTEXT:
        options->format.shows_context = settings->gives_source_checksums = true;
        options->format.context_lines = parse_decimal("--context", argument, 0, CONTEXT_LINE_LIMIT);
        break;
    case OPTION_CORE:
        options->symbolizer.process =
            (struct process_origin){PROCESS_CORE, .path = expand_home(argument, &options->arena)};
        break;
    case OPTION_DEBUG_FILE_DIRECTORY:
        VEC_PUSH(&settings->debug_directories) =
            check_directory("--debug-file-directory", expand_home(argument, &options->arena));
        break;
    case OPTION_DEBUGINFOD:
        settings->use_debuginfod = true;
        break;
    case OPTION_EXPLAIN:
        options->explain = true;
        break;
    case OPTION_FILE_OFFSET:
        options->symbolizer.file_offsets = true;
        break;
    case OPTION_FOLD:
        if (argument && strcasecmp(argument, "lines") != 0)
            diag_fatal("--fold: '%s' is not 'lines'", argument);
        options->folds = true;
        options->folds_lines = argument != NULL;
        break;
    case OPTION_JSON:
        options->format.json = true;
        break;
    case OPTION_KALLSYMS:
        options->symbolizer.kallsyms =
            argument ? expand_home(argument, &options->arena) : RUNNING_KALLSYMS;
        break;
    case OPTION_LOAD_ADDRESS:
        options->symbolizer.has_load_address = true;
        options->symbolizer.load_address = parse_load_address(argument);
        break;
    case OPTION_MAPS:
        options->symbolizer.process =
            (struct process_origin){PROCESS_MAPS, .path = expand_home(argument, &options->arena)};
        break;
    case OPTION_OUTERMOST:
        options->outermost = true;
        break;
    case OPTION_PID:
        options->symbolizer.process = (struct process_origin){
            PROCESS_LIVE, .pid = (pid_t)parse_decimal("--pid", argument, 1, INT_MAX)};
        break;
    case OPTION_RELATIVENAMES:
        options->format.relative_names = true;
        break;
    case OPTION_RESOLVER:
        settings->always_use_bfd = parse_is_bfd_resolver(argument);
        break;
    case OPTION_RETURN_ADDRESS:
        options->return_addresses = true;
        break;
    case OPTION_REVERSE:
        options->reverses = true;
        break;
    case OPTION_SEARCH:
        VEC_PUSH(&settings->search_directories) =
            check_directory("--search", expand_home(argument, &options->arena));
        break;
    case OPTION_SKIP_LINE_ZERO:
        options->symbolizer.skips_line_zero = settings->gives_function_details = true;
        break;
    case OPTION_WRITE_INDEX:
        options->writes_index = settings->gives_function_details = true;
        settings->gives_source_checksums = true;
        settings->reads_call_sites = true;
        options->index_path = expand_home(argument, &options->arena);
        break;
    case 'H':
    case 'h':
        print_usage(stdout);
        exit(EXIT_SUCCESS);
    case 'V':
    case 'v':
        /* Scripts test how this starts, and take its last word for the release of binutils. */
        options_print_version("GNU addr2line compatible (" PACKAGE_STRING ") 2.46");
        exit(EXIT_SUCCESS);
    default:
        print_usage(stderr);
        exit(EXIT_FAILURE);
    }
}

/* Returns the index of the first argument that is no option. */
static int apply_options(struct options *options, int argc, char **argv)
{
    optind = 0; /* starts a new scan */
    for (int option; (option = getopt_long(argc, argv, short_options, long_options, NULL)) != -1;)
        apply_option(options, option, optarg);
    return optind;
}

char **options_split_variable(const char *name)
{
    const char *text = getenv(name);
    if (!text)
        return NULL;
    /* The first word is what getopt starts its messages with. */
    char *line = concat(name, " ", text, NULL);
    char **words = buildargv(line);
    free(line);
    return words;
}

void options_refuse_operands(char **words, int first)
{
    for (int i = first; words[i]; i++)
        if (*words[i]) /* Trailing white space gives an empty word. */
            diag_fatal("%s: '%s' is not an option", words[0], words[i]);
}

void options_begin(struct options *options)
{
    char **words = options_split_variable(OPTIONS_VARIABLE);
    *options = (struct options){.environment_words = words};
    options->symbolizer.settings.cache.size_limit = DEFAULT_CACHE_SIZE;
    if (words)
        options_refuse_operands(words, apply_options(options, countargv(words), words));
}

void options_expand_arguments(struct options *options, int *argc, char ***argv)
{
    char **original = *argv;
    expandargv(argc, argv);
    if (*argv == original)
        return;
    char **words = options->expanded_arguments = *argv;
    /* An @file may start with a byte-order mark. */
    for (int i = 1; i < *argc; i++) {
        const char *text = skip_byte_order_mark(words[i]);
        memmove(words[i], text, strlen(text) + 1);
    }
}

/* The arguments have all the options that the writer should see, so it must not inherit others. */
static void set_writer_command(struct settings *settings, struct arena *arena)
{
    unsetenv(OPTIONS_VARIABLE);
    VEC(const char *) words = {0};
    VEC_PUSH(&words) = CACHE_WRITER_NAME;
    VEC_PUSH(&words) = "--write-index";
    VEC_PUSH(&words) = settings->cache.folder
                           ? arena_printf(arena, "--cache=%s", settings->cache.folder)
                           : "--cache";
    VEC_PUSH(&words) = arena_printf(arena, "--cache-size=%" PRIu64, settings->cache.size_limit);
    for (size_t i = 0; i < settings->debug_directories.count; i++)
        VEC_PUSH(&words) =
            arena_printf(arena, "--debug-file-directory=%s", settings->debug_directories.items[i]);
    for (size_t i = 0; i < settings->search_directories.count; i++)
        VEC_PUSH(&words) =
            arena_printf(arena, "--search=%s", settings->search_directories.items[i]);
    if (settings->use_debuginfod)
        VEC_PUSH(&words) = "--debuginfod";
    VEC_PUSH(&words) = "--exe=";
    VEC_PUSH(&words) = NULL;
    settings->cache.writer_command = VEC_COPY(&words, arena);
    VEC_FREE(&words);
}

void options_finish(struct options *options, char **operands, size_t operand_count)
{
    options->operands = operands;
    options->operand_count = operand_count;

    options->symbolizer.settings.log = diag_log_sink(options->explain);
    if (options->symbolizer.settings.cache.is_enabled)
        set_writer_command(&options->symbolizer.settings, &options->arena);
}

static void refuse_together(bool first, const char *first_name, bool second,
                            const char *second_name)
{
    if (first && second)
        diag_fatal("%s cannot be used with %s", first_name, second_name);
}

/* Refuses options that would give the addresses two meanings at once. */
static void check_meaning_of_addresses(const struct options *options)
{
    const struct symbolizer_options *symbolizer = &options->symbolizer;
    static const char process[] = "--maps, --pid or --core";
    bool has_process = symbolizer->process.kind != PROCESS_NONE;
    refuse_together(symbolizer->section, "-j", has_process, process);
    refuse_together(options->list_all, "--all", has_process, process);
    refuse_together(symbolizer->has_load_address, "--load-address", has_process, process);
    refuse_together(symbolizer->file_offsets, "--file-offset", has_process, process);
    refuse_together(symbolizer->section, "-j", symbolizer->file_offsets, "--file-offset");
    refuse_together(options->list_all, "--all", symbolizer->file_offsets, "--file-offset");
    refuse_together(symbolizer->has_load_address, "--load-address", symbolizer->file_offsets,
                    "--file-offset");

    bool reads_logs = options->annotate || options->folds;
    const char *logs = options->folds ? "--fold, which takes each frame as perf means it"
                                      : "--annotate, which takes each frame as its log means it";
    refuse_together(symbolizer->section, "-j", reads_logs, logs);
    refuse_together(options->list_all, "--all", reads_logs, logs);
    refuse_together(symbolizer->file_offsets, "--file-offset", reads_logs, logs);
    refuse_together(options->return_addresses, "--return-address", reads_logs, logs);
    refuse_together(options->annotate, "--annotate", options->folds, "--fold");
    refuse_together(options->format.json, "--json", options->folds, "--fold");
}

static void check_index_options(const struct options *options)
{
    if (options->index_path ? !*options->index_path
                            : !options->symbolizer.settings.cache.is_enabled)
        diag_fatal("--write-index needs a name, as in --write-index=OUT, or else --cache");
    refuse_together(true, "--write-index", options->operand_count > 0, "addresses");
    refuse_together(true, "--write-index", options->annotate, "--annotate");
    refuse_together(true, "--write-index", options->folds, "--fold");
    refuse_together(true, "--write-index", options->list_all, "--all");
    refuse_together(true, "--write-index", options->symbolizer.process.kind != PROCESS_NONE,
                    "--maps, --pid or --core");
    refuse_together(true, "--write-index", options->symbolizer.settings.always_use_bfd,
                    "--resolver=bfd");
}

/* Neither --reverse nor --kallsyms allows another meaning for the addresses. */
static void check_alone(const struct options *options, const char *name)
{
    const struct symbolizer_options *symbolizer = &options->symbolizer;
    refuse_together(true, name, symbolizer->section, "-j");
    refuse_together(true, name, symbolizer->file_offsets, "--file-offset");
    refuse_together(true, name, options->list_all, "--all");
    refuse_together(true, name, options->writes_index, "--write-index");
}

static void check_combination(const struct options *options)
{
    const struct symbolizer_options *symbolizer = &options->symbolizer;
    if (options->reverses || symbolizer->kallsyms)
        check_alone(options, options->reverses ? "--reverse" : "--kallsyms");
    refuse_together(symbolizer->kallsyms, "--kallsyms", symbolizer->has_load_address,
                    "--load-address");
    refuse_together(options->reverses, "--reverse",
                    options->annotate || options->folds || options->return_addresses ||
                        options->outermost || symbolizer->kallsyms ||
                        symbolizer->process.kind != PROCESS_NONE,
                    "an option that says how to read addresses");
    if (options->writes_index)
        check_index_options(options);
    check_meaning_of_addresses(options);
    if (options->list_all && options->operand_count > 0)
        diag_fatal("--all lists every address, so it cannot be given addresses");
    if (options->list_all && options->return_addresses)
        diag_fatal("--all reads no addresses, so it cannot be used with --return-address");
    if (options->symbolizer.has_load_address && options->symbolizer.section)
        diag_fatal("--load-address cannot be used with -j, whose input is offsets in a section");
}

static enum frame_selection frame_selection(const struct options *options)
{
    if (options->outermost)
        return FRAMES_OUTERMOST;
    return options->inlines || options->format.json ? FRAMES_ALL : FRAMES_INNERMOST;
}

void options_parse(struct options *options, int argc, char **argv)
{
    options_begin(options);
    options_expand_arguments(options, &argc, &argv);
    int first = apply_options(options, argc, argv);
    options_finish(options, argv + first, (size_t)(argc - first));
    check_combination(options);

    bool reads_logs = options->annotate || options->folds;
    bool input_names_files = reads_logs || options->symbolizer.kallsyms ||
                             options->symbolizer.process.kind != PROCESS_NONE;
    options->symbolizer.settings.gives_function_details |= options->format.json;
    if (!options->symbolizer.file && !options->symbolizer.build_id &&
        (!input_names_files || options->symbolizer.has_load_address))
        options->symbolizer.file = "a.out";
    if (reads_logs) {
        options->format.functions = options->format.pretty = options->format.demangle = true;
        options->inlines = true;
    }
    if (!reads_logs) /* As in GNU, only the last counts. */
        options->symbolizer.settings.other_binaries.count = 0;
    if (options->reverses)
        options->format.functions = options->format.pretty = true;
    if (options->index_path) /* An index is made from the binary itself. */
        options->symbolizer.settings.cache.is_enabled = false;
    if (options->writes_index) { /* An index holds every address, however they are given. */
        options->symbolizer.section = NULL;
        options->symbolizer.has_load_address = false;
    }
    options->symbolizer.selection = frame_selection(options);
    options->symbolizer.demangles =
        options->format.demangle && (options->format.functions || options->format.json);
    options->symbolizer.reads_logs = reads_logs;
    options->symbolizer.settings.reads_call_sites |= reads_logs;
}

void options_free(struct options *options)
{
    freeargv(options->environment_words);
    freeargv(options->expanded_arguments);
    VEC_FREE(&options->symbolizer.settings.debug_directories);
    VEC_FREE(&options->symbolizer.settings.search_directories);
    VEC_FREE(&options->symbolizer.settings.other_binaries);
    arena_free(&options->arena);
}

#include "cli/options.h"

#include <config.h>

#include "base/answer.h"
#include "base/build_ids.h"
#include "base/compiler.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/settings.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/input.h"
#include "cli/option_table.h"

#include <demangle.h>
#include <errno.h>
#include <inttypes.h>
#include <libiberty.h>
#include <limits.h>
#include <safe-ctype.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPTIONS_VARIABLE "ADDR2LINE_OPTIONS"

enum { DEFAULT_CACHE_SIZE = 1 << 30, CONTEXT_LINE_LIMIT = 1000 };

void options_print_version(const char *title)
{
    printf("%s\n"
           "Built with BFD " LIBBFD_VERSION ".\n"
           "This is free software, under the GPL, version 3 or later. It has no warranty.\n",
           title);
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

/* No shell expands the tilde in --option=~/path, or in a variable's value. */
static const char *expand_home(const char *path, struct arena *arena)
{
    const char *home = getenv("HOME");
    if (!path || !home || path[0] != '~' || (path[1] != '/' && path[1] != '\0'))
        return path;
    return arena_printf(arena, "%s%s", home, path + 1);
}

/* A directory that does not exist is no error, as it may be made later, or a setting may be shared
 * between machines. */
static const char *check_directory(const char *option, const char *path)
{
    struct stat status;
    if (!*path || (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)))
        diag_fatal("%s: '%s' is not a directory", option, path);
    return path;
}

static void set_exe(void *context, const char *value)
{
    struct options *options = context;
    if (options->symbolizer.file)
        VEC_PUSH(&options->symbolizer.settings.other_binaries) = options->symbolizer.file;
    options->symbolizer.file = value;
}

static void set_demangle(void *context, const char *value)
{
    struct options *options = context;
    options->format.demangle = true;
    if (!value)
        return;
    options->symbolizer.settings.demangler.style = cplus_demangle_name_to_style(value);
    if (options->symbolizer.settings.demangler.style == unknown_demangling)
        diag_fatal("unknown demangling style `%s'", value);
}

static void set_fold(void *context, const char *value)
{
    struct options *options = context;
    if (value && strcasecmp(value, "lines") != 0)
        diag_fatal("--fold: '%s' is not 'lines'", value);
    options->folds = true;
    options->folds_lines = value != NULL;
}

static void set_load_address(void *context, const char *value)
{
    struct options *options = context;
    char *end;
    errno = 0;
    options->symbolizer.has_load_address = true;
    options->symbolizer.load_address = strtoull(value, &end, 16);
    if (!ISXDIGIT(value[strspn(value, WHITESPACE)]) || errno != 0 ||
        end[strspn(end, WHITESPACE)] != '\0')
        diag_fatal("--load-address: '%s' is not a hexadecimal address", value);
}

static void set_maps(void *context, const char *value)
{
    struct options *options = context;
    options->symbolizer.process =
        (struct process_origin){PROCESS_MAPS, .path = expand_home(value, &options->arena)};
}

static void set_pid(void *context, const char *value)
{
    struct options *options = context;
    options->symbolizer.process = (struct process_origin){
        PROCESS_LIVE, .pid = (pid_t)parse_decimal("--pid", value, 1, INT_MAX)};
}

static void set_core(void *context, const char *value)
{
    struct options *options = context;
    options->symbolizer.process =
        (struct process_origin){PROCESS_CORE, .path = expand_home(value, &options->arena)};
}

static void set_kallsyms(void *context, const char *value)
{
    struct options *options = context;
    options->symbolizer.kallsyms = value ? expand_home(value, &options->arena) : RUNNING_KALLSYMS;
}

static void set_context(void *context, const char *value)
{
    struct options *options = context;
    options->format.shows_context = true;
    options->format.context_lines = parse_decimal("--context", value, 0, CONTEXT_LINE_LIMIT);
}

static void add_search(void *context, const char *value)
{
    struct options *options = context;
    const char *path = check_directory("--search", expand_home(value, &options->arena));
    /* A tree is listed only when it is needed, so a mistyped name could go unnoticed. */
    if (access(path, F_OK) != 0 && errno == ENOENT)
        diag_problem("warning: ",
                     PROBLEM(PROBLEM_CANNOT_SEARCH, .subject = path, .error_number = errno));
    VEC_PUSH(&options->symbolizer.settings.search_directories) = path;
}

static void set_build_id(void *context, const char *value)
{
    struct options *options = context;
    char *id = arena_copy_string(&options->arena, value + strspn(value, WHITESPACE));
    id += strncasecmp(id, "0x", 2) == 0 ? 2 : 0;
    char *end = id;
    for (const char *at = id; *at; at++)
        if (!strchr("-{}<>", *at)) /* as a UUID is written */
            *end++ = *at;
    *end = '\0';
    size_t length = strspn(id, HEX_DIGITS);
    const char *digits =
        build_id_with_pdb_age(arena_copy_text(&options->arena, id, length), &options->arena);
    if (length == 0 || strlen(digits) % 2 != 0 ||
        id[length + strspn(id + length, WHITESPACE)] != '\0')
        diag_fatal("--build-id: '%s' is not an even number of hexadecimal digits", value);
    options->symbolizer.build_id = digits;
}

static void add_debug_directory(void *context, const char *value)
{
    struct options *options = context;
    VEC_PUSH(&options->symbolizer.settings.debug_directories) =
        check_directory("--debug-file-directory", expand_home(value, &options->arena));
}

static void set_resolver(void *context, const char *value)
{
    struct options *options = context;
    if (strcasecmp(value, "bfd") != 0 && strcasecmp(value, "auto") != 0)
        diag_fatal("--resolver: '%s' is neither 'auto' nor 'bfd'", value);
    options->symbolizer.settings.always_use_bfd = strcasecmp(value, "bfd") == 0;
}

static void set_write_index(void *context, const char *value)
{
    struct options *options = context;
    options->writes_index = true;
    options->index_path = expand_home(value, &options->arena);
}

static void set_cache(void *context, const char *value)
{
    struct options *options = context;
    if (value && !*value)
        diag_fatal("--cache: '' is not a directory");
    options->symbolizer.settings.cache.is_enabled = true;
    options->symbolizer.settings.cache.folder = expand_home(value, &options->arena);
}

static void set_cache_size(void *context, const char *value)
{
    struct options *options = context;
    static const char units[] = "KMGT";
    char *end;
    errno = 0;
    uint64_t number = strtoull(value, &end, 10);
    const char *unit = *end ? strchr(units, TOUPPER(*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (!ISDIGIT(*value) || errno != 0 || end[unit != NULL] != '\0' || number > UINT64_MAX >> shift)
        diag_fatal("--cache-size: '%s' is not a size, such as 500M or 2G", value);
    options->symbolizer.settings.cache.size_limit = number << shift;
}

static const struct option_table table;

/* Failures to write are ignored: clients probe with --help while stdout is closed. */
static void print_help(void *context, const char *value)
{
    (void)context, (void)value;
    printf("Usage: %s [option(s)] [addr(s)]\n", diag_program());
    option_table_print_help(&table);
    /* syzkaller looks for this line. */
    printf("%s: supported targets:", diag_program());
    struct log_sink log = diag_log_sink(false);
    const char **targets = symbolizer_target_names(&log);
    for (const char **target = targets; target && *target; target++)
        printf(" %s", *target);
    putchar('\n');
    free(targets);
    exit(EXIT_SUCCESS);
}

/* Scripts test how this starts, and take its last word for the release of binutils. */
static void print_version(void *context, const char *value)
{
    (void)context, (void)value;
    options_print_version("GNU addr2line compatible (" PACKAGE_STRING ") 2.46");
    exit(EXIT_SUCCESS);
}

#define MEMBER(verb, member) .action = OPTION_##verb, .offset = offsetof(struct options, member)

/* clang-format off */
static const struct option_row rows[] = {
    {.help = "Turn addresses, or symbol+offset, into source files, lines and functions.\n"
             "Without addresses on the command line, read one a line from standard input.\n"
             "\nLook up addresses in a file:"},
    {"e", {"exe", "e", "ex"}, "=FILE", "the binary (default: a.out)", .apply = set_exe},
    {"b", {"target"}, "=BFDNAME", "its format, if it is not recognised",
     MEMBER(STORES, symbolizer.settings.target)},
    {"j", {"section", "s", "se"}, "=NAME", "addresses are offsets in this section",
     MEMBER(STORES, symbolizer.section)},
    {"a", {"addresses", "a"}, NULL, "print the address before each answer",
     MEMBER(SETS, format.addresses)},
    {"f", {"functions", "f"}, NULL, "print function names", MEMBER(SETS, format.functions)},
    {"i", {"inlines"}, NULL, "print the callers of inlined code", MEMBER(SETS, inlines)},
    {"p", {"pretty-print", "p"}, NULL, "print each frame on one line", MEMBER(SETS, format.pretty)},
    {"s", {"basenames", "b"}, NULL, "print file names without directories",
     MEMBER(SETS, format.basenames)},
    {"C", {"demangle", "d", "de"}, "[=STYLE]", "demangle function names", .apply = set_demangle},
    {"R", {"recurse-limit", "recursion-limit", "r", "re"}, NULL,
     "limit the demangler's recursion (default)",
     MEMBER(CLEARS, symbolizer.settings.demangler.lifts_recursion_limit)},
    {"r", {"no-recurse-limit", "no-recursion-limit"}, NULL, "do not limit it",
     MEMBER(SETS, symbolizer.settings.demangler.lifts_recursion_limit)},
    {"hH", {"help"}, NULL, "print this text", .apply = print_help},
    {"vV", {"version"}, NULL, "print the version", .apply = print_version},
    {.help = "  @FILE                      read further arguments from FILE"},

    {.help = "\nRead a crash log:"},
    {NULL, {"annotate"}, NULL,
     "copy the logs that are named, or standard input,\nand add the source lines under each frame",
     MEMBER(SETS, annotate)},

    {.help = "\nRead a profile:"},
    {NULL, {"fold"}, "[=lines]",
     "turn the output of perf script into folded stacks\n"
     "with inlined frames; =lines adds their lines",
     .apply = set_fold},

    {.help = "\nGo from source to code:"},
    {NULL, {"reverse"}, NULL, "print the code of each FILE:LINE or function",
     MEMBER(SETS, reverses)},
    {NULL, {"all"}, NULL, "list every address that starts a source line", MEMBER(SETS, list_all)},

    {.help = "\nSay what the addresses are:"},
    {NULL, {"return-address"}, NULL, "return addresses; report each call",
     MEMBER(SETS, return_addresses)},
    {NULL, {"load-address"}, "=ADDR", "from a run that loaded FILE at ADDR",
     .apply = set_load_address},
    {NULL, {"maps"}, "=FILE", "from a process with these /proc/PID/maps", .apply = set_maps},
    {NULL, {"pid"}, "=PID", "from this running process", .apply = set_pid},
    {NULL, {"core"}, "=FILE", "from the process that left this core file", .apply = set_core},
    {NULL, {"kallsyms"}, "[=FILE]",
     "from the running kernel and its modules, or from\n"
     "the one with this /proc/kallsyms or System.map",
     .apply = set_kallsyms},
    {NULL, {"file-offset"}, NULL, "offsets in FILE", MEMBER(SETS, symbolizer.file_offsets)},

    {.help = "\nChange the answers' form:"},
    {NULL, {"outermost"}, NULL, "print only the function that was not inlined",
     MEMBER(SETS, outermost)},
    {NULL, {"relativenames"}, NULL, "leave out the compilation directory",
     MEMBER(SETS, format.relative_names)},
    {NULL, {"skip-line-zero"}, NULL, "for code without a line, give the line before it",
     MEMBER(SETS, symbolizer.skips_line_zero)},
    {NULL, {"context"}, "=N", "show N lines of source on each side of a frame",
     .apply = set_context},
    {NULL, {"json"}, NULL, "print one JSON object for each answer", MEMBER(SETS, format.json)},

    {.help = "\nFind files and debug information:"},
    {NULL, {"explain"}, NULL,
     "say on stderr which files are used, and why an\naddress is not resolved",
     MEMBER(SETS, explain)},
    {NULL, {"search"}, "=DIR", "look anywhere below DIR; may be repeated", .apply = add_search},
    {NULL, {"build-id"}, "=HEX", "find the binary by its build ID, in place of -e",
     .apply = set_build_id},
    {NULL, {"debug-file-directory"}, "=DIR", "look for debug files here first; may be repeated",
     .apply = add_debug_directory},
    {NULL, {"debuginfod"}, NULL, "fetch missing debug files from $DEBUGINFOD_URLS",
     MEMBER(SETS, symbolizer.settings.use_debuginfod)},
    {NULL, {"resolver"}, "=auto|bfd", "'bfd' leaves every look-up to libbfd",
     .apply = set_resolver},

    {.help = "\nAnswer sooner:"},
    {NULL, {"write-index"}, "[=OUT]", "save all of FILE's answers; then use -e OUT",
     .apply = set_write_index},
    {NULL, {"cache"}, "[=DIR]",
     "keep indexes of large files, and answer from them;\nwith --write-index, fill the cache now",
     .apply = set_cache},
    {NULL, {"cache-size"}, "=SIZE", "the most that the cache may hold (default: 1G)",
     .apply = set_cache_size},

    {.help = "\nOptions in $" OPTIONS_VARIABLE " are read before the command line.\n"},
};
/* clang-format on */

static const struct option_table table = {rows, .count = COUNT_OF(rows)};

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
        options_refuse_operands(words,
                                option_table_apply(&table, options, countargv(words), words));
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

/* The command has all the options that the cache writer needs, so $ADDR2LINE_OPTIONS is unset. */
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

/* Refuses options that would give the input two meanings at once. */
static void check_combination(const struct options *options)
{
    enum {
        SECTION,
        ALL,
        LOAD,
        OFFSET,
        PROCESS,
        KALLSYMS,
        RETURN,
        ANNOTATE,
        FOLD,
        REVERSE,
        INDEX,
        JSON,
        OUTERMOST,
        BFD,
        ADDRESSES,
        USE_COUNT
    };
    enum { LOGS = 1 << ANNOTATE | 1 << FOLD };
    const struct symbolizer_options *symbolizer = &options->symbolizer;
    const struct {
        const char *name;
        bool is_given;
        unsigned excludes;
    } uses[USE_COUNT] = {
        [SECTION] = {"-j", symbolizer->section, 1 << PROCESS | 1 << OFFSET | LOGS},
        [ALL] = {"--all", options->list_all,
                 1 << PROCESS | 1 << OFFSET | 1 << RETURN | 1 << ADDRESSES | LOGS},
        [LOAD] = {"--load-address", symbolizer->has_load_address,
                  1 << PROCESS | 1 << OFFSET | 1 << SECTION},
        [OFFSET] = {"--file-offset", symbolizer->file_offsets, 1 << PROCESS | LOGS},
        [PROCESS] = {"--maps, --pid or --core", symbolizer->process.kind != PROCESS_NONE, 0},
        [KALLSYMS] = {"--kallsyms", symbolizer->kallsyms,
                      1 << SECTION | 1 << OFFSET | 1 << ALL | 1 << INDEX | 1 << LOAD},
        [RETURN] = {"--return-address", options->return_addresses, LOGS},
        [ANNOTATE] = {"--annotate", options->annotate, 1 << FOLD},
        [FOLD] = {"--fold", options->folds, 1 << JSON},
        [REVERSE] = {"--reverse", options->reverses,
                     1 << SECTION | 1 << OFFSET | 1 << ALL | 1 << INDEX | LOGS | 1 << RETURN |
                         1 << OUTERMOST | 1 << KALLSYMS | 1 << PROCESS},
        [INDEX] = {"--write-index", options->writes_index,
                   1 << ADDRESSES | LOGS | 1 << ALL | 1 << PROCESS | 1 << BFD},
        [JSON] = {"--json", options->format.json, 0},
        [OUTERMOST] = {"--outermost", options->outermost, 0},
        [BFD] = {"--resolver=bfd", symbolizer->settings.always_use_bfd, 0},
        [ADDRESSES] = {"addresses", options->operand_count > 0, 0},
    };
    if (options->writes_index &&
        (options->index_path ? !*options->index_path : !symbolizer->settings.cache.is_enabled))
        diag_fatal("--write-index needs a name, as in --write-index=OUT, or else --cache");
    for (size_t i = 0; i < USE_COUNT; i++)
        for (size_t j = 0; uses[i].is_given && uses[i].excludes >> j; j++)
            if (uses[i].excludes >> j & 1 && uses[j].is_given)
                diag_fatal("%s cannot be used with %s", uses[i].name, uses[j].name);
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
    int first = option_table_apply(&table, options, argc, argv);
    options_finish(options, argv + first, (size_t)(argc - first));
    check_combination(options);

    bool reads_logs = options->annotate || options->folds;
    bool input_names_files = reads_logs || options->symbolizer.kallsyms ||
                             options->symbolizer.process.kind != PROCESS_NONE;
    options->format.addresses |= options->list_all;
    if (!options->symbolizer.file && !options->symbolizer.build_id &&
        (!input_names_files || options->symbolizer.has_load_address))
        options->symbolizer.file = "a.out";
    if (reads_logs) {
        options->format.functions = options->format.pretty = options->format.demangle = true;
        options->inlines = true;
    }
    if (!reads_logs) /* As in GNU, only the last -e counts. */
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
    struct settings *settings = &options->symbolizer.settings;
    settings->reads_call_sites = reads_logs || options->writes_index;
    settings->gives_source_checksums = options->format.shows_context || options->writes_index;
    settings->gives_function_details =
        options->format.json || options->symbolizer.skips_line_zero || options->writes_index;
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

#include "cli/options.h"

#include "cli/cache_writer.h"
#include "cli/diag.h"
#include "cli/query.h"
#include "cli/source_lines.h"
#include "cli/usage.h"

#include <ctype.h>
#include <demangle.h>
#include <errno.h>
#include <getopt.h>
#include <libiberty.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum { DEFAULT_CACHE_SIZE = 1 << 30 };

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
    OPTION_JSON,
    OPTION_LOAD_ADDRESS,
    OPTION_MAPS,
    OPTION_OUTERMOST,
    OPTION_PID,
    OPTION_RELATIVENAMES,
    OPTION_RESOLVER,
    OPTION_RETURN_ADDRESS,
    OPTION_SEARCH,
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
    {"json", no_argument, NULL, OPTION_JSON},
    {"load-address", required_argument, NULL, OPTION_LOAD_ADDRESS},
    {"maps", required_argument, NULL, OPTION_MAPS},
    {"outermost", no_argument, NULL, OPTION_OUTERMOST},
    {"pid", required_argument, NULL, OPTION_PID},
    {"relativenames", no_argument, NULL, OPTION_RELATIVENAMES},
    {"resolver", required_argument, NULL, OPTION_RESOLVER},
    {"return-address", no_argument, NULL, OPTION_RETURN_ADDRESS},
    {"search", required_argument, NULL, OPTION_SEARCH},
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
    if (!isxdigit((unsigned char)text[strspn(text, WHITESPACE)]) || errno != 0 ||
        end[strspn(end, WHITESPACE)] != '\0')
        diag_fatal("--load-address: '%s' is not a hexadecimal address", text);
    return address;
}

static unsigned parse_decimal(const char *option, const char *text, unsigned lowest,
                              unsigned highest)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[strspn(text, WHITESPACE)]) ||
        end[strspn(end, WHITESPACE)] != '\0' || number < lowest || number > highest)
        diag_fatal("%s: '%s' is not a number from %u to %u", option, text, lowest, highest);
    return (unsigned)number;
}

static uint64_t parse_cache_size(const char *text)
{
    static const char units[] = "KMGT";
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    unsigned shift = unit ? 10 * (unsigned)(unit - units + 1) : 0;
    if (!isdigit((unsigned char)*text) || errno != 0 || end[unit != NULL] != '\0' ||
        number > UINT64_MAX >> shift)
        diag_fatal("--cache-size: '%s' is not a size, such as 500M or 2G", text);
    return number << shift;
}

static const char *parse_build_id(const char *text, struct arena *arena)
{
    char *id = arena_copy_string(arena, text + strspn(text, WHITESPACE));
    id += strncasecmp(id, "0x", 2) == 0 ? 2 : 0;
    size_t length = strspn(id, "0123456789abcdefABCDEF");
    if (length == 0 || length % 2 != 0 || id[length + strspn(id + length, WHITESPACE)] != '\0')
        diag_fatal("--build-id: '%s' is not an even number of hexadecimal digits", text);
    id[length] = '\0';
    return id;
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

/* One that does not exist is allowed, so that a setting can be shared between machines. */
static const char *check_directory(const char *option, const char *path)
{
    struct stat status;
    if (!*path || (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)))
        diag_fatal("%s: '%s' is not a directory", option, path);
    return path;
}

static void apply_option(struct options *options, int option, const char *argument)
{
    switch (option) {
    case 'a':
        options->format.addresses = true;
        break;
    case 'b':
        options->module.target = argument;
        break;
    case 'C':
        options->format.demangle = true;
        if (argument)
            options->module.demangler.style = parse_demangling_style(argument);
        break;
    case 'e':
        options->file = argument;
        break;
    case 'f':
        options->format.functions = true;
        break;
    case 'i':
        options->inlines = true;
        break;
    case 'j':
        options->section = argument;
        break;
    case 'p':
        options->format.pretty = true;
        break;
    case 'R':
        options->module.demangler.lifts_recursion_limit = false;
        break;
    case 'r':
        options->module.demangler.lifts_recursion_limit = true;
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
        options->build_id = parse_build_id(argument, &options->arena);
        break;
    case OPTION_CACHE:
        if (argument && !*argument)
            diag_fatal("--cache: '' is not a directory");
        options->module.cache.is_enabled = true;
        options->module.cache.folder = expand_home(argument, &options->arena);
        break;
    case OPTION_CACHE_SIZE:
        options->module.cache.size_limit = parse_cache_size(argument);
        break;
    case OPTION_CONTEXT:
        options->format.shows_context = true;
        options->format.context_lines = parse_decimal("--context", argument, 0, CONTEXT_LINE_LIMIT);
        break;
    case OPTION_CORE:
        options->process =
            (struct process_option){PROCESS_CORE, .path = expand_home(argument, &options->arena)};
        break;
    case OPTION_DEBUG_FILE_DIRECTORY:
        VEC_PUSH(&options->debug_directories) =
            check_directory("--debug-file-directory", expand_home(argument, &options->arena));
        break;
    case OPTION_DEBUGINFOD:
        options->module.use_debuginfod = true;
        break;
    case OPTION_EXPLAIN:
        options->explain = true;
        break;
    case OPTION_FILE_OFFSET:
        options->file_offsets = true;
        break;
    case OPTION_JSON:
        options->format.json = true;
        break;
    case OPTION_LOAD_ADDRESS:
        options->has_load_address = true;
        options->load_address = parse_load_address(argument);
        break;
    case OPTION_MAPS:
        options->process = (struct process_option){PROCESS_MAPS, .path = argument};
        break;
    case OPTION_OUTERMOST:
        options->outermost = true;
        break;
    case OPTION_PID:
        options->process = (struct process_option){
            PROCESS_LIVE, .pid = (pid_t)parse_decimal("--pid", argument, 1, INT_MAX)};
        break;
    case OPTION_RELATIVENAMES:
        options->format.relative_names = true;
        break;
    case OPTION_RESOLVER:
        options->module.always_use_bfd = parse_is_bfd_resolver(argument);
        break;
    case OPTION_RETURN_ADDRESS:
        options->return_addresses = true;
        break;
    case OPTION_SEARCH:
        VEC_PUSH(&options->search_directories) =
            check_directory("--search", expand_home(argument, &options->arena));
        break;
    case OPTION_WRITE_INDEX:
        options->writes_index = options->module.gives_function_details = true;
        options->index_path = expand_home(argument, &options->arena);
        break;
    case 'H':
    case 'h':
        usage_print(stdout);
        exit(EXIT_SUCCESS);
    case 'V':
    case 'v':
        usage_print_version("addr2line");
        exit(EXIT_SUCCESS);
    default:
        usage_print(stderr);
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
    options->module.cache = (struct cache_options){
        .size_limit = DEFAULT_CACHE_SIZE, .start_writer = cache_writer_start, .context = options};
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

void options_finish(struct options *options, char **operands, size_t operand_count)
{
    options->operands = operands;
    options->operand_count = operand_count;
    options->module.debug_directories = options->debug_directories.items;
    options->module.debug_directory_count = options->debug_directories.count;
    options->module.log = diag_log_sink(options->explain);
}

static void refuse_together(bool first, const char *first_name, bool second,
                            const char *second_name)
{
    if (first && second)
        diag_fatal("%s cannot be used with %s", first_name, second_name);
}

/* Each of these says in its own way what the addresses are. */
static void check_meaning_of_addresses(const struct options *options)
{
    static const char process[] = "--maps, --pid or --core";
    bool has_process = options->process.kind != PROCESS_NONE;
    refuse_together(options->section, "-j", has_process, process);
    refuse_together(options->list_all, "--all", has_process, process);
    refuse_together(options->has_load_address, "--load-address", has_process, process);
    refuse_together(options->file_offsets, "--file-offset", has_process, process);
    refuse_together(options->section, "-j", options->file_offsets, "--file-offset");
    refuse_together(options->list_all, "--all", options->file_offsets, "--file-offset");
    refuse_together(options->has_load_address, "--load-address", options->file_offsets,
                    "--file-offset");

    static const char annotate[] = "--annotate, which takes each frame as its log means it";
    refuse_together(options->section, "-j", options->annotate, annotate);
    refuse_together(options->list_all, "--all", options->annotate, annotate);
    refuse_together(options->file_offsets, "--file-offset", options->annotate, annotate);
    refuse_together(options->return_addresses, "--return-address", options->annotate, annotate);
}

static void check_index_options(const struct options *options)
{
    if (options->index_path ? !*options->index_path : !options->module.cache.is_enabled)
        diag_fatal("--write-index needs a name, as in --write-index=OUT, or else --cache");
    refuse_together(true, "--write-index", options->operand_count > 0, "addresses");
    refuse_together(true, "--write-index", options->annotate, "--annotate");
    refuse_together(true, "--write-index", options->list_all, "--all");
    refuse_together(true, "--write-index", options->process.kind != PROCESS_NONE,
                    "--maps, --pid or --core");
    refuse_together(true, "--write-index", options->module.always_use_bfd, "--resolver=bfd");
}

static void check_combination(const struct options *options)
{
    if (options->writes_index)
        check_index_options(options);
    check_meaning_of_addresses(options);
    if (options->list_all && options->operand_count > 0)
        diag_fatal("--all lists every address, so it cannot be given addresses");
    if (options->list_all && options->return_addresses)
        diag_fatal("--all reads no addresses, so it cannot be used with --return-address");
    if (options->has_load_address && options->section)
        diag_fatal("--load-address cannot be used with -j, whose input is offsets in a section");
}

void options_parse(struct options *options, int argc, char **argv)
{
    options_begin(options);
    options_expand_arguments(options, &argc, &argv);
    int first = apply_options(options, argc, argv);
    options_finish(options, argv + first, (size_t)(argc - first));
    check_combination(options);

    bool input_names_files = options->annotate || options->process.kind != PROCESS_NONE;
    if (!options->file && !options->build_id && (!input_names_files || options->has_load_address))
        options->file = "a.out";
    if (options->annotate) {
        options->format.functions = options->format.pretty = options->format.demangle = true;
        options->inlines = true;
    }
    if (options->index_path) /* An index is made from the binary itself. */
        options->module.cache.is_enabled = false;
}

enum frame_selection options_frame_selection(const struct options *options)
{
    if (options->outermost)
        return FRAMES_OUTERMOST;
    return options->inlines || options->format.json ? FRAMES_ALL : FRAMES_INNERMOST;
}

void options_free(struct options *options)
{
    freeargv(options->environment_words);
    freeargv(options->expanded_arguments);
    VEC_FREE(&options->debug_directories);
    VEC_FREE(&options->search_directories);
    arena_free(&options->arena);
}

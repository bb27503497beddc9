#include "cli/options.h"

#include "cli/diag.h"
#include "cli/query.h"
#include "cli/usage.h"

#include <ctype.h>
#include <demangle.h>
#include <errno.h>
#include <getopt.h>
#include <libiberty.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define ENVIRONMENT_VARIABLE "ADDR2LINE_OPTIONS"

enum {
    OPTION_ALL = UCHAR_MAX + 1,
    OPTION_DEBUG_FILE_DIRECTORY,
    OPTION_DEBUGINFOD,
    OPTION_EXPLAIN,
    OPTION_JSON,
    OPTION_LOAD_ADDRESS,
    OPTION_OUTERMOST,
    OPTION_RESOLVER,
    OPTION_RETURN_ADDRESS,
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
    {"debug-file-directory", required_argument, NULL, OPTION_DEBUG_FILE_DIRECTORY},
    {"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD},
    {"explain", no_argument, NULL, OPTION_EXPLAIN},
    {"json", no_argument, NULL, OPTION_JSON},
    {"load-address", required_argument, NULL, OPTION_LOAD_ADDRESS},
    {"outermost", no_argument, NULL, OPTION_OUTERMOST},
    {"resolver", required_argument, NULL, OPTION_RESOLVER},
    {"return-address", no_argument, NULL, OPTION_RETURN_ADDRESS},

    /* Abbreviations that GNU accepts and our own options would make ambiguous. */
    {"a", no_argument, NULL, 'a'},
    {"d", optional_argument, NULL, 'C'},
    {"de", optional_argument, NULL, 'C'},
    {"e", required_argument, NULL, 'e'},
    {"ex", required_argument, NULL, 'e'},
    {"r", no_argument, NULL, 'R'},
    {"re", no_argument, NULL, 'R'},
    {0},
};

static void set_demangling_style(const char *name)
{
    enum demangling_styles style = cplus_demangle_name_to_style(name);
    if (style == unknown_demangling)
        diag_fatal("unknown demangling style `%s'", name);
    cplus_demangle_set_style(style);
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

static bool parse_is_bfd_resolver(const char *name)
{
    if (strcasecmp(name, "bfd") != 0 && strcasecmp(name, "auto") != 0)
        diag_fatal("--resolver: '%s' is neither 'auto' nor 'bfd'", name);
    return strcasecmp(name, "bfd") == 0;
}

/* One that does not exist is allowed, so that a setting can be shared between machines. */
static const char *check_directory(const char *path)
{
    struct stat status;
    if (!*path || (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)))
        diag_fatal("--debug-file-directory: '%s' is not a directory", path);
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
            set_demangling_style(argument);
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
        options->module.lifts_recursion_limit = false;
        break;
    case 'r':
        options->module.lifts_recursion_limit = true;
        break;
    case 's':
        options->format.basenames = true;
        break;
    case OPTION_ALL:
        options->list_all = options->format.addresses = true;
        break;
    case OPTION_DEBUG_FILE_DIRECTORY:
        VEC_PUSH(&options->directories) = check_directory(argument);
        break;
    case OPTION_DEBUGINFOD:
        options->module.use_debuginfod = true;
        break;
    case OPTION_EXPLAIN:
        options->explain = true;
        break;
    case OPTION_JSON:
        options->format.json = true;
        break;
    case OPTION_LOAD_ADDRESS:
        options->has_load_address = true;
        options->load_address = parse_load_address(argument);
        break;
    case OPTION_OUTERMOST:
        options->outermost = true;
        break;
    case OPTION_RESOLVER:
        options->module.always_use_bfd = parse_is_bfd_resolver(argument);
        break;
    case OPTION_RETURN_ADDRESS:
        options->return_addresses = true;
        break;
    case 'H':
    case 'h':
        usage_print(stdout);
        exit(EXIT_SUCCESS);
    case 'V':
    case 'v':
        usage_print_version();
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

static void read_environment(struct options *options)
{
    const char *text = getenv(ENVIRONMENT_VARIABLE);
    if (!text)
        return;
    /* The first word is what getopt starts its messages with. */
    char *line = concat(ENVIRONMENT_VARIABLE " ", text, NULL);
    char **words = options->environment_words = buildargv(line);
    free(line);

    int count = countargv(words);
    for (int i = apply_options(options, count, words); i < count; i++)
        if (*words[i]) /* Trailing white space gives an empty word. */
            diag_fatal(ENVIRONMENT_VARIABLE ": '%s' is not an option", words[i]);
}

static void read_command_line(struct options *options, int argc, char **argv)
{
    char **original = argv;
    expandargv(&argc, &argv);
    if (argv != original) {
        options->expanded_arguments = argv;
        /* An @file may start with a byte-order mark. */
        for (int i = 1; i < argc; i++) {
            const char *text = skip_byte_order_mark(argv[i]);
            memmove(argv[i], text, strlen(text) + 1);
        }
    }
    int first = apply_options(options, argc, argv);
    options->queries = argv + first;
    options->query_count = (size_t)(argc - first);
}

static void check_combination(const struct options *options)
{
    if (options->list_all && options->query_count > 0)
        diag_fatal("--all lists every address, so it cannot be given addresses");
    if (options->list_all && options->return_addresses)
        diag_fatal("--all reads no addresses, so it cannot be used with --return-address");
    if (options->has_load_address && options->section)
        diag_fatal("--load-address cannot be used with -j, whose input is offsets in a section");
}

void options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.file = "a.out"};
    read_environment(options);
    read_command_line(options, argc, argv);
    check_combination(options);

    options->module.debug_directories = options->directories.items;
    options->module.debug_directory_count = options->directories.count;
    options->module.log = diag_log_sink(options->explain);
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
    VEC_FREE(&options->directories);
}

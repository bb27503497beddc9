#include "cli/llvm/options.h"

#include "base/answer.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "symbolizer/symbolizer.h"

#include <config.h>
#include <getopt.h>
#include <libiberty.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define ENVIRONMENT_VARIABLE "LLVM_SYMBOLIZER_OPTS"

enum {
    OPTION_ADJUST_VMA = UCHAR_MAX + 1,
    OPTION_BUILD_ID,
    OPTION_DEBUG_FILE_DIRECTORY,
    OPTION_DEBUGINFOD,
    OPTION_FILTER_MARKUP,
    OPTION_DEFAULT_ARCH,
    OPTION_NO_DEBUGINFOD,
    OPTION_NO_DEMANGLE,
    OPTION_NO_INLINES,
    OPTION_OUTPUT_STYLE,
    OPTION_RELATIVE_ADDRESS,
    OPTION_RELATIVENAMES,
    OPTION_SKIP_LINE_ZERO,
    OPTION_UNSUPPORTED,
    OPTION_USE_SYMBOL_TABLE,
};

#define FLAG_LETTERS "aCfhipsv"

static const char short_options[] = FLAG_LETTERS "e:";

/* Clients that were written for LLVM 11 and older give these one dash, or a truth value. */
static const struct option long_options[] = {
    {"addresses", optional_argument, NULL, 'a'},
    {"adjust-vma", required_argument, NULL, OPTION_ADJUST_VMA},
    {"basenames", no_argument, NULL, 's'},
    {"build-id", required_argument, NULL, OPTION_BUILD_ID},
    {"debug-file-directory", required_argument, NULL, OPTION_DEBUG_FILE_DIRECTORY},
    {"debuginfod", no_argument, NULL, OPTION_DEBUGINFOD},
    {"default-arch", required_argument, NULL, OPTION_DEFAULT_ARCH},
    {"demangle", optional_argument, NULL, 'C'},
    {"dsym-hint", required_argument, NULL, OPTION_DEBUG_FILE_DIRECTORY},
    {"e", required_argument, NULL, 'e'},
    {"exe", required_argument, NULL, 'e'},
    {"f", optional_argument, NULL, 'f'},
    {"filter-markup", no_argument, NULL, OPTION_FILTER_MARKUP},
    {"functions", optional_argument, NULL, 'f'},
    {"help", no_argument, NULL, 'h'},
    {"inlines", optional_argument, NULL, 'i'},
    {"inlining", optional_argument, NULL, 'i'},
    {"no-debuginfod", no_argument, NULL, OPTION_NO_DEBUGINFOD},
    {"no-demangle", no_argument, NULL, OPTION_NO_DEMANGLE},
    {"no-inlines", no_argument, NULL, OPTION_NO_INLINES},
    {"obj", required_argument, NULL, 'e'},
    {"output-style", required_argument, NULL, OPTION_OUTPUT_STYLE},
    {"pretty-print", optional_argument, NULL, 'p'},
    {"print-address", optional_argument, NULL, 'a'},
    {"relative-address", no_argument, NULL, OPTION_RELATIVE_ADDRESS},
    {"relativenames", no_argument, NULL, OPTION_RELATIVENAMES},
    {"skip-line-zero", no_argument, NULL, OPTION_SKIP_LINE_ZERO},
    {"use-symbol-table", optional_argument, NULL, OPTION_USE_SYMBOL_TABLE},
    {"version", no_argument, NULL, 'v'},

    /* With one dash, these would otherwise pass for groups of short options. */
    {"fallback-debug-path", optional_argument, NULL, OPTION_UNSUPPORTED},
    {"print-source-context-lines", optional_argument, NULL, OPTION_UNSUPPORTED},
    {"verbose", no_argument, NULL, OPTION_UNSUPPORTED},
    {0},
};

static const char description[] =
    "Turn addresses into source locations, in the manner of LLVM's llvm-symbolizer.\n"
    "Each argument, or else each line of standard input, is a query:\n"
    "\n"
    "  [CODE|DATA|FRAME] [FILE|\"FILE\"|BUILDID:HEX] ADDRESS\n"
    "\n"
    "  -e, --obj=FILE, --exe=FILE   the binary, which the queries then leave out\n"
    "      --build-id=HEX           the same, by its build ID\n"
    "      --adjust-vma=OFFSET      subtract OFFSET from each address\n"
    "      --relative-address       count addresses in a PE file from its image base\n"
    "      --filter-markup          copy the input, with words in place of its markup\n"
    "      --output-style=STYLE     LLVM (default), GNU or JSON\n"
    "  -a, --addresses              print the address before each answer\n"
    "  -p, --pretty-print           print each frame on one line, or indent JSON\n"
    "  -f, --functions[=KIND]       linkage (default), short or none\n"
    "  -i, --inlines, --no-inlines  print the callers of inlined code (default)\n"
    "  -C, --demangle, --no-demangle\n"
    "                               demangle names (default)\n"
    "  -s, --basenames              print file names without directories\n"
    "      --relativenames          leave out the compilation directory\n"
    "      --skip-line-zero         for code without a line, give the line before it\n"
    "      --debug-file-directory=DIR\n"
    "                               look for debug files here first; may be repeated\n"
    "      --debuginfod, --no-debuginfod\n"
    "                               fetch missing debug files from $DEBUGINFOD_URLS\n"
    "  -h, --help                   print this text\n"
    "  -v, --version                print the version\n"
    "  @FILE                        read further arguments from FILE\n"
    "\n"
    "$ADDR2LINE_OPTIONS, with the options of addr2line(1), and $" ENVIRONMENT_VARIABLE "\n"
    "are read before the command line.\n";

static bool is_false(const char *text)
{
    return strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0;
}

static bool is_true(const char *text)
{
    return strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0;
}

/* An option without a value is true. */
static bool parse_truth(const char *name, const char *text)
{
    if (text && !is_true(text) && !is_false(text))
        diag_fatal("--%s: '%s' is neither 'true' nor 'false'", name, text);
    return !text || is_true(text);
}

static void set_function_names(struct llvm_options *options, const char *kind)
{
    bool is_linkage = !kind || strcmp(kind, "linkage") == 0 || is_true(kind);
    options->short_names = kind && strcmp(kind, "short") == 0;
    options->common.format.functions = is_linkage || options->short_names;
    if (!options->common.format.functions && strcmp(kind, "none") != 0 && !is_false(kind))
        diag_fatal("--functions: '%s' is not 'linkage', 'short' or 'none'", kind);
}

static enum llvm_style parse_style(const char *name)
{
    if (strcmp(name, "GNU") == 0)
        return STYLE_GNU;
    if (strcmp(name, "JSON") == 0)
        return STYLE_JSON;
    if (strcmp(name, "LLVM") != 0)
        diag_fatal("--output-style: '%s' is not 'LLVM', 'GNU' or 'JSON'", name);
    return STYLE_LLVM;
}

static void set_file(struct llvm_options *options, const char *text, bool is_build_id)
{
    if (options->file.text && options->file.is_build_id != is_build_id)
        diag_fatal("--build-id cannot be used with --obj");
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only flags come without an argument. */
    options->file = (struct llvm_file){*text ? text : NULL, strlen(text), is_build_id};
    if (is_build_id && !llvm_is_build_id(options->file))
        diag_fatal("--build-id: '%s' is not hexadecimal", text);
}

/* `name` is empty unless the option had its long form, the only one that takes a truth value. */
static void apply_option(struct llvm_options *options, int option, const char *name,
                         const char *argument)
{
    struct options *common = &options->common;
    switch (option) {
    case 'a':
        common->format.addresses = parse_truth(name, argument);
        break;
    case 'C':
    case OPTION_NO_DEMANGLE:
        common->format.demangle = option == 'C' && parse_truth(name, argument);
        break;
    case 'e':
    case OPTION_BUILD_ID:
        set_file(options, argument, option == OPTION_BUILD_ID);
        break;
    case 'f':
        set_function_names(options, argument);
        break;
    case 'i':
    case OPTION_NO_INLINES:
        common->inlines = option == 'i' && parse_truth(name, argument);
        break;
    case 'p':
        common->format.pretty = parse_truth(name, argument);
        break;
    case 's':
    case OPTION_RELATIVENAMES:
        common->format.basenames = option == 's';
        common->format.relative_names = option != 's';
        break;
    case OPTION_ADJUST_VMA:
        if (!llvm_parse_number(argument, strlen(argument), &options->adjustment))
            diag_fatal("--adjust-vma: '%s' is not a number", argument);
        break;
    case OPTION_DEBUG_FILE_DIRECTORY:
        VEC_PUSH(&common->symbolizer.settings.debug_directories) = argument;
        break;
    case OPTION_DEBUGINFOD:
    case OPTION_NO_DEBUGINFOD:
        common->symbolizer.settings.use_debuginfod = option == OPTION_DEBUGINFOD;
        break;
    case OPTION_FILTER_MARKUP:
        options->filters_markup = true;
        break;
    case OPTION_RELATIVE_ADDRESS:
        options->has_relative_addresses = true;
        break;
    case OPTION_DEFAULT_ARCH:
        common->symbolizer.settings.default_architecture = *argument ? argument : NULL;
        break;
    case OPTION_OUTPUT_STYLE:
        options->style = parse_style(argument);
        break;
    case OPTION_SKIP_LINE_ZERO:
        common->symbolizer.skips_line_zero = true;
        break;
    case OPTION_USE_SYMBOL_TABLE:
        if (!parse_truth(name, argument))
            diag_fatal("--%s=%s is not supported", name, argument);
        break;
    case OPTION_UNSUPPORTED:
        diag_fatal("--%s is not supported; --help lists the options", name);
    case 'h':
        printf("Usage: %s [option(s)] [query(s)]\n%s", diag_program(), description);
        exit(EXIT_SUCCESS);
    case 'v':
        options_print_version("llvm-symbolizer (" PACKAGE_NAME ") " PACKAGE_VERSION);
        exit(EXIT_SUCCESS);
    default:
        diag_fatal("this is fast-addr2line; --help lists the LLVM options that it takes");
    }
}

/* Returns the index of the first argument that is no option. */
static int apply_options(struct llvm_options *options, int argc, char **argv)
{
    optind = 0; /* starts a new scan */
    for (;;) {
        int index = -1;
        int option = getopt_long_only(argc, argv, short_options, long_options, &index);
        if (option == -1)
            return optind;
        /* getopt takes -fi for the start of -filter-markup. */
        const char *word = argv[optind - 1];
        if ((option == OPTION_UNSUPPORTED || option == OPTION_FILTER_MARKUP) &&
            !word[1 + strspn(word + 1, FLAG_LETTERS)])
            for (const char *letter = word + 1; *letter; letter++)
                apply_option(options, *letter, "", NULL);
        else
            apply_option(options, option, index < 0 ? "" : long_options[index].name, optarg);
    }
}

static void read_environment(struct llvm_options *options)
{
    char **words = options->environment_words = options_split_variable(ENVIRONMENT_VARIABLE);
    if (words)
        options_refuse_operands(words, apply_options(options, countargv(words), words));
}

/* A client chooses the shape of its answers, so the environment must not change that. */
static void set_defaults(struct options *common)
{
    common->format = (struct format_options){
        .functions = true,
        .demangle = true,
        .basenames = common->format.basenames,
        .relative_names = common->format.relative_names,
    };
    common->inlines = true;
}

void llvm_options_parse(struct llvm_options *options, int argc, char **argv)
{
    *options = (struct llvm_options){0};
    struct options *common = &options->common;
    options_begin(common);
    set_defaults(common);
    read_environment(options);
    options_expand_arguments(common, &argc, &argv);
    int first = apply_options(options, argc, argv);
    options_finish(common, argv + first, (size_t)(argc - first));

    /* Each query names its file, whatever $ADDR2LINE_OPTIONS says of files and addresses. */
    common->symbolizer = (struct symbolizer_options){
        .settings = common->symbolizer.settings,
        .selection = common->outermost ? FRAMES_OUTERMOST : FRAMES_ALL,
        .skips_line_zero = common->symbolizer.skips_line_zero,
        .demangles = common->format.demangle,
    };
    common->symbolizer.settings.gives_source_checksums = false;
    common->symbolizer.settings.gives_function_details =
        options->style == STYLE_JSON || options->short_names || common->symbolizer.skips_line_zero;
}

void llvm_options_free(struct llvm_options *options)
{
    freeargv(options->environment_words);
    options_free(&options->common);
}

#include "cli/llvm/options.h"

#include "base/answer.h"
#include "base/compiler.h"
#include "base/vec.h"
#include "cli/diag.h"
#include "cli/option_table.h"
#include "symbolizer/symbolizer.h"

#include <config.h>
#include <libiberty.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENVIRONMENT_VARIABLE "LLVM_SYMBOLIZER_OPTS"

static void set_file(struct llvm_options *options, const char *text, bool is_build_id)
{
    if (options->file.text && options->file.is_build_id != is_build_id)
        diag_fatal("--build-id cannot be used with --obj");
    options->file = (struct llvm_file){*text ? text : NULL, strlen(text), is_build_id};
    if (is_build_id && !llvm_is_build_id(options->file))
        diag_fatal("--build-id: '%s' is not hexadecimal", text);
}

static void set_object(void *options, const char *value)
{
    set_file(options, value, false);
}

static void set_build_id(void *options, const char *value)
{
    set_file(options, value, true);
}

static void set_adjustment(void *context, const char *value)
{
    struct llvm_options *options = context;
    if (!llvm_parse_number(value, strlen(value), &options->adjustment))
        diag_fatal("--adjust-vma: '%s' is not a number", value);
}

static void set_style(void *context, const char *value)
{
    struct llvm_options *options = context;
    static const char *const names[] = {
        [STYLE_LLVM] = "LLVM", [STYLE_GNU] = "GNU", [STYLE_JSON] = "JSON"};
    for (options->style = 0; options->style < COUNT_OF(names); options->style++)
        if (strcmp(value, names[options->style]) == 0)
            return;
    diag_fatal("--output-style: '%s' is not 'LLVM', 'GNU' or 'JSON'", value);
}

static void set_functions(void *context, const char *value)
{
    struct llvm_options *options = context;
    bool *shows_names = &options->common.format.functions;
    options->short_names = value && strcmp(value, "short") == 0;
    *shows_names = !value || strcmp(value, "linkage") == 0 || options->short_names;
    if (!*shows_names && strcmp(value, "none") != 0 && !option_parse_truth(value, shows_names))
        diag_fatal("--functions: '%s' is not 'linkage', 'short' or 'none'", value);
}

static void set_basenames(void *context, const char *value)
{
    struct llvm_options *options = context;
    (void)value;
    options->common.format.basenames = true;
    options->common.format.relative_names = false;
}

static void set_relative_names(void *context, const char *value)
{
    struct llvm_options *options = context;
    (void)value;
    options->common.format.basenames = false;
    options->common.format.relative_names = true;
}

static void add_debug_directory(void *context, const char *value)
{
    struct llvm_options *options = context;
    VEC_PUSH(&options->common.symbolizer.settings.debug_directories) = value;
}

static void set_architecture(void *context, const char *value)
{
    struct llvm_options *options = context;
    options->common.symbolizer.settings.default_architecture = *value ? value : NULL;
}

static void check_use_of_symbols(void *context, const char *value)
{
    (void)context;
    bool uses_symbols = true;
    if (value && (!option_parse_truth(value, &uses_symbols) || !uses_symbols))
        diag_fatal("--use-symbol-table=%s is not supported", value);
}

static void refuse(void *context, const char *value)
{
    (void)context, (void)value;
    diag_fatal("--verbose, --fallback-debug-path and --print-source-context-lines are not "
               "supported; --help lists the options");
}

static const struct option_table table;

static void print_help(void *context, const char *value)
{
    (void)context, (void)value;
    printf("Usage: %s [option(s)] [query(s)]\n", diag_program());
    option_table_print_help(&table);
    exit(EXIT_SUCCESS);
}

static void print_version(void *context, const char *value)
{
    (void)context, (void)value;
    options_print_version("llvm-symbolizer (" PACKAGE_NAME ") " PACKAGE_VERSION);
    exit(EXIT_SUCCESS);
}

#define MEMBER(verb, member)                                                                       \
    .action = OPTION_##verb, .offset = offsetof(struct llvm_options, member)

/* Clients that were written for LLVM 11 and older may pass these with one dash, or with =true or
 * =false. */
/* clang-format off */
static const struct option_row rows[] = {
    {.help = "Turn addresses into source locations, in the manner of LLVM's llvm-symbolizer.\n"
             "Each argument, or else each line of standard input, is a query:\n"
             "\n  [CODE|DATA|FRAME] [FILE|\"FILE\"|BUILDID:HEX] ADDRESS\n"},
    {"e", {"obj", "exe", "e"}, "=FILE", "the binary, which the queries then leave out;\nalso --exe",
     .apply = set_object},
    {NULL, {"build-id"}, "=HEX", "the same, by its build ID", .apply = set_build_id},
    {NULL, {"adjust-vma"}, "=OFFSET", "subtract OFFSET from each address", .apply = set_adjustment},
    {NULL, {"relative-address"}, NULL, "count addresses in a PE file from its image base",
     MEMBER(SETS, has_relative_addresses)},
    {NULL, {"filter-markup"}, NULL, "copy the input, with words in place of its markup",
     MEMBER(SETS, filters_markup)},
    {NULL, {"output-style"}, "=STYLE", "LLVM (default), GNU or JSON", .apply = set_style},
    {"a", {"addresses", "print-address"}, NULL, "print the address before each answer",
     MEMBER(TRUTH, common.format.addresses)},
    {"p", {"pretty-print"}, NULL, "print each frame on one line, or indent JSON",
     MEMBER(TRUTH, common.format.pretty)},
    {"f", {"functions", "f"}, "[=KIND]", "linkage (default), short or none",
     .apply = set_functions},
    {"i", {"inlines", "inlining"}, NULL, "print the callers of inlined code (default)",
     MEMBER(TRUTH, common.inlines)},
    {NULL, {"no-inlines"}, NULL, "do not", MEMBER(CLEARS, common.inlines)},
    {"C", {"demangle"}, NULL, "demangle names (default)", MEMBER(TRUTH, common.format.demangle)},
    {NULL, {"no-demangle"}, NULL, "do not", MEMBER(CLEARS, common.format.demangle)},
    {"s", {"basenames"}, NULL, "print file names without directories", .apply = set_basenames},
    {NULL, {"relativenames"}, NULL, "leave out the compilation directory",
     .apply = set_relative_names},
    {NULL, {"skip-line-zero"}, NULL, "for code without a line, give the line before it",
     MEMBER(SETS, common.symbolizer.skips_line_zero)},
    {NULL, {"debug-file-directory", "dsym-hint"}, "=DIR",
     "look for debug files here first; may be repeated", .apply = add_debug_directory},
    {NULL, {"debuginfod"}, NULL, "fetch missing debug files from $DEBUGINFOD_URLS",
     MEMBER(SETS, common.symbolizer.settings.use_debuginfod)},
    {NULL, {"no-debuginfod"}, NULL, "do not (default)",
     MEMBER(CLEARS, common.symbolizer.settings.use_debuginfod)},
    {"h", {"help"}, NULL, "print this text", .apply = print_help},
    {"v", {"version"}, NULL, "print the version", .apply = print_version},
    {.help = "  @FILE                      read further arguments from FILE\n"
             "\n$ADDR2LINE_OPTIONS, with the options of addr2line(1), and $" ENVIRONMENT_VARIABLE
             "\nare read before the command line."},

    {NULL, {"default-arch"}, "=ARCH", .apply = set_architecture},
    {NULL, {"use-symbol-table"}, "[=TRUTH]", .apply = check_use_of_symbols},
    /* With one dash, these would otherwise be parsed as groups of short options. */
    {NULL, {"verbose", "fallback-debug-path", "print-source-context-lines"}, "[=VALUE]",
     .apply = refuse},
};
/* clang-format on */

static const struct option_table table = {rows, COUNT_OF(rows), true};

static void read_environment(struct llvm_options *options)
{
    char **words = options->environment_words = options_split_variable(ENVIRONMENT_VARIABLE);
    if (words)
        options_refuse_operands(words,
                                option_table_apply(&table, options, countargv(words), words));
}

/* A client relies on the output format, so $ADDR2LINE_OPTIONS must not change it. */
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
    int first = option_table_apply(&table, options, argc, argv);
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

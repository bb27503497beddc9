/* The command line, with $ADDR2LINE_OPTIONS read before it. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "base/arena.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>
#include <stddef.h>

/* The name under which this program starts itself to fill the cache in the background. */
#define CACHE_WRITER_NAME "addr2line-cache"

struct format_options {
    bool json;
    bool addresses, functions, pretty, demangle;
    bool basenames, relative_names;
    unsigned context_lines; /* on each side */
    bool shows_context;
};

struct options {
    struct symbolizer_options symbolizer;
    struct format_options format;
    bool inlines, outermost;
    bool explain, list_all, annotate;
    bool folds, folds_lines, reverses;
    bool return_addresses;
    bool writes_index;
    const char *index_path; /* NULL if the index goes into the cache */

    char **operands; /* addresses, or the logs to annotate; with none, stdin is read */
    size_t operand_count;

    /* What the members above point into. */
    char **environment_words, **expanded_arguments;
    struct arena arena;
};

/* Exits on --help, --version and errors. */
void options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

/* The steps of options_parse, for a front end with a command line of its own. The first reads
 * $ADDR2LINE_OPTIONS, the second replaces each @FILE, and the last completes the settings. */
void options_begin(struct options *options);
void options_expand_arguments(struct options *options, int *argc, char ***argv);
void options_finish(struct options *options, char **operands, size_t operand_count);

/* Returns an environment variable's name and then its words, or NULL if it is unset. Release the
 * result with freeargv. */
char **options_split_variable(const char *name);

/* Exits with an error if a variable has words from `first` on, which are then not options. */
void options_refuse_operands(char **words, int first);

void options_print_version(const char *title);

#endif

/* The command line, with $ADDR2LINE_OPTIONS read before it. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "base/answer.h"
#include "base/arena.h"
#include "base/vec.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define OPTIONS_VARIABLE "ADDR2LINE_OPTIONS"

struct format {
    bool json;
    bool addresses, functions, pretty, demangle;
    bool basenames, relative_names;
    unsigned context_lines; /* on each side */
    bool shows_context;
};

/* The process whose run-time addresses are asked. */
struct process_option {
    enum { PROCESS_NONE, PROCESS_MAPS, PROCESS_LIVE, PROCESS_CORE } kind;
    const char *path;
    pid_t pid;
};

struct options {
    /* The main module. Both are NULL if the input names all its files. */
    const char *file, *build_id;
    const char *section;
    struct process_option process;
    struct format format;
    struct module_options module;
    bool inlines, outermost;
    bool explain, list_all, annotate;
    bool writes_index;
    const char *index_path; /* NULL if the index goes into the cache */
    bool return_addresses, file_offsets;
    bool has_load_address;
    uint64_t load_address;

    char **operands; /* addresses, or the logs to annotate; with none, stdin is read */
    size_t operand_count;

    VEC(const char *) search_directories;

    /* What the members above point into. */
    char **environment_words, **expanded_arguments;
    VEC(const char *) debug_directories;
    struct arena arena;
};

/* Exits on --help, --version and errors. The options point to themselves, so they cannot move. */
void options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

/* The steps of options_parse, for a front end with a command line of its own. The first reads
 * $ADDR2LINE_OPTIONS, the second replaces each @FILE, and the last completes `module`. */
void options_begin(struct options *options);
void options_expand_arguments(struct options *options, int *argc, char ***argv);
void options_finish(struct options *options, char **operands, size_t operand_count);

/* Returns an environment variable's name and then its words, or NULL if it is unset. Release the
 * result with freeargv. */
char **options_split_variable(const char *name);

/* Exits if any of those words is left, from `first` on. */
void options_refuse_operands(char **words, int first);

enum frame_selection options_frame_selection(const struct options *options);

#endif

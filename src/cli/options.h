/* The command line, with $ADDR2LINE_OPTIONS read before it. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "base/answer.h"
#include "base/vec.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct format {
    bool json;
    bool addresses, functions, pretty, basenames, demangle;
};

struct options {
    const char *file, *section;
    struct format format;
    struct module_options module;
    bool inlines, outermost;
    bool explain, list_all, return_addresses;
    bool has_load_address;
    uint64_t load_address;

    char **queries; /* from the command line; with none, stdin is read */
    size_t query_count;

    /* What the members above point into. */
    char **environment_words, **expanded_arguments;
    VEC(const char *) directories;
};

/* Exits on --help, --version and errors. */
void options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);

enum frame_selection options_frame_selection(const struct options *options);

#endif

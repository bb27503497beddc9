/* The command line, with $ADDR2LINE_OPTIONS read before it. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "resolve/resolver.h"

struct format {
    bool json;
    bool addresses, functions, pretty, basenames, demangle;
    int demangle_flags;
};

struct options {
    const char *file, *target, *section;
    struct format format;
    struct resolver_options resolver;
    bool inlines, outermost;
    bool list_all, return_addresses;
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

#endif

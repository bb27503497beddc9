/* What passes between a front end and the symbolizer: options, and results. */
#ifndef SYMBOLIZER_CLIENT_H
#define SYMBOLIZER_CLIENT_H

#include "base/answer.h"
#include "base/code_dump.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/settings.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct has no main file, and asks for the innermost frames. */
struct symbolizer_options {
    struct settings settings;
    enum frame_selection selection;
    /* Code at line 0 gets the nearest earlier line of its function. The settings must ask for
     * function details. */
    bool skips_line_zero;
    bool demangles;
    /* The queries are frames of logs. Then even the main file is opened again if it changes. */
    bool reads_logs;

    /* A query that names no file is for the process if there is one, and else for the main file,
     * which is given by its path or its build ID. */
    const char *file, *build_id;
    struct process_origin process;
    const char *kallsyms; /* a table that says what the kernel has at each address, or NULL */

    /* Without a process, at most one of these says what a bare address is. */
    const char *section; /* an offset in the section of this name */
    bool file_offsets;
    bool has_load_address;
    uint64_t load_address;
};

/* The mapped file that contains an address of a process, and the address in that file. */
struct mapped_address {
    const char *path;      /* of the mapped file as the process knew it, or NULL if there is none */
    uint64_t file_address; /* if the result has a binary; not stepped back from a return address */
};

enum { LISTED_NAMESAKE_LIMIT = 9 };

/* Why the chosen symbol may be the wrong one. A "namesake" is a symbol of the same name. */
struct symbol_doubt {
    bool size_is_wrong; /* No symbol of the name has the size: probably another build. */
    size_t count;       /* of the symbols that the query fits equally well */
    struct namesake {
        const struct section *section; /* NULL unless it is in an allocated one */
        uint64_t address;
        const char *file;           /* the source file of a local symbol, or NULL */
    } first[LISTED_NAMESAKE_LIMIT]; /* starting with the chosen one */
};

/* Unknown members are NULL or 0. */
struct variable_description {
    const char *name;
    uint64_t start, size;
    const char *file;
    uint32_t line;
    bool is_from_answer; /* Otherwise it is only a symbol, whose file is a bare name. */
};

/* A reverse query: finds the code that has this line, or else this function, in any of its
 * frames. */
struct source_query {
    const char *file; /* any trailing part of the path, or NULL */
    uint32_t line;
    const char *function; /* stored or demangled; it may lack its parameters and its outer scopes */
};

/* Code that runs from a result's address on, and has the result's frames. */
struct code_range {
    uint64_t size;
    const char *symbol; /* or NULL */
    uint64_t symbol_offset;
};

/* A result, and all that it points to, lasts until `receive` returns. */
struct result {
    /* NULL if there was no binary to ask, or if a frame was refused before the look-up. */
    const struct binary_summary *binary;
    const struct problem *problem; /* If it is set, the answer has at most a name from kallsyms. */
    bool is_new_problem;           /* It concerns the file, and was not reported lately. */

    bool has_address;
    uint64_t address;      /* as the query gave it; for a symbol, its run-time address */
    uint64_t file_address; /* what was looked up, as the file was linked */
    const struct mapped_address *mapped; /* NULL unless it is an address of a process */
    const struct symbol_doubt *doubt;    /* or NULL */

    /* Only for a frame of a log. */
    bool is_alternative;               /* another interpretation of the previous frame */
    const struct problem *frame_doubt; /* why the answer may be wrong or ambiguous, or NULL */
    const struct listing *listing;     /* for a dump of code, which has no frames; or NULL */

    const struct code_range *range; /* only for a reverse query, or NULL */

    struct variable_description variable; /* for ROLE_VARIABLE, unless the query is a frame */
    bool is_approximate;                  /* The innermost location is that of earlier code. */
    struct answer answer;
    struct source_checksum checksums[1 + CALLER_LIMIT]; /* of the frames, if the settings ask */
};

/* A front end's side of a run. */
struct client {
    /* Fills in a query, whose strings need last only until the next call. */
    void (*ask)(void *context, size_t index, struct query *query);
    void (*receive)(void *context, size_t index, const struct result *result);
    void *context;
    bool may_ask_again; /* More queries may follow these. */

    /* Optional. With `draft` and `publish`, a large batch is formatted in parallel. `draft` writes
     * a result's text and returns its size, or 0 to have the result go to `receive`. It runs on any
     * thread, at any time during the run. `publish` gets the text of several results, in input
     * order. */
    size_t (*draft)(void *context, size_t index, const struct result *result, char *text,
                    size_t room);
    void (*publish)(void *context, const char *text, size_t size);
};

#endif

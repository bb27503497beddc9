/* A source of answers. A resolver asks each in turn, and the first that knows a position answers.
 * One thread at a time may use a source, though the source may start threads itself. To add a
 * source, write its `open` function and name it in SOURCES. */
#ifndef SOURCE_SOURCE_H
#define SOURCE_SOURCE_H

#include "base/answer.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/sort.h"
#include "source/debug_info.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_TICKET SIZE_MAX

/* Selects the code that a walk visits: frames in certain files, or of certain functions. */
struct code_filter {
    /* Any thread may call may_want_file, which gets a whole path or only its last part. */
    bool (*may_want_file)(const void *context, const char *path);
    bool (*wants_function)(void *context, const char *name);
    void *context;
    bool has_files;
    /* Each wanted function's unqualified name, or NULL where that is not a plain identifier. */
    const char *const *identifiers;
    size_t identifier_count;
};

/* The first member of each source's own state. */
struct source {
    const struct source_methods *methods;
    /* It has an answer and a reason for every position, so no later source is opened. */
    bool is_exhaustive;
    bool has_own_names; /* It seldom needs the symbol table. */
};

/* Answers about one position. Only `find` is required. */
struct lookup_methods {
    /* Sets the frames at answer->position, and a reason if it knows why they are incomplete.
     * Returns false, leaving the answer unchanged, if it has nothing there. The ticket is the
     * position's index in the latest batch, or else at least the batch's count, as NO_TICKET is. */
    bool (*find)(struct source *source, struct answer *answer, size_t ticket);

    /* As resolver_find_checksum and resolver_lists_call. */
    struct source_checksum (*find_checksum)(struct source *source, const char *file);
    bool (*lists_call)(struct source *source, struct section_offset last_byte);
};

/* Positions that are about to be looked up. */
struct batch {
    const struct section_offset *positions;
    size_t count;
    bool may_ask_again;
    bool *is_claimed; /* for each position: a source is sure to answer it, so later ones skip it */
};

/* Optional methods that speed up a batch. They change no answer. */
struct batch_methods {
    /* Does the work for all the positions at once, and claims those that it will answer. */
    void (*look_ahead)(struct source *source, const struct batch *batch);

    /* A thread-safe `find`, which any worker may call while the main one is in another method.
     * Returns false if the main thread is needed. */
    bool (*recall)(struct source *source, struct answer *answer, size_t ticket, size_t worker);

    /* Called after `recall` has failed, on the same worker. True if `find` would fail too, provided
     * that a function's symbol covers the position. Only then is the next source's `recall`
     * tried. */
    bool (*declines)(struct source *source, size_t ticket);
};

/* Optional methods that enumerate answers, for an index, a listing or a search by line. */
struct export_methods {
    /* Reads up front all that a walk will need. */
    void (*preload)(struct source *source, struct progress *progress);

    /* As find, for a walk, which passes the same answer each time and changes none of its frames.
     * Whether or not it finds anything, it shortens the valid length to the bytes for which that
     * result is valid. On entry, the length already stops at the section's end and at the next
     * start or end of a symbol. Without this method, no index can be written. */
    bool (*find_range)(struct source *source, struct answer *answer, uint64_t *valid_length);

    /* Appends ranges [key, value) of flat addresses that cover all of the source's answers that
     * pass the filter. Returns false if it cannot tell. */
    bool (*narrow)(struct source *source, const struct code_filter *filter, keyed_vec *ranges);

    /* Reads all compressed data to its end, so that any damage there is found. Returns false if a
     * file that the source itself opened is damaged. */
    bool (*verify)(struct source *source);

    /* As resolver_visit_rows, resolver_visit_checksums and resolver_walked_calls. */
    struct reason (*visit_rows)(struct source *source, position_visitor *visit, void *context);
    void (*visit_checksums)(struct source *source, checksum_visitor *visit, void *context);
    const address_vec *(*walked_calls)(struct source *source);
};

struct source_methods {
    struct lookup_methods lookup;
    struct batch_methods batch;
    struct export_methods export;
    void (*close)(struct source *source);
};

/* In the order in which they are asked. */
#define SOURCES(X) X(index) X(dwarf) X(go) X(debug_map) X(pdb) X(libbfd) X(symbol)

/* Each returns NULL if it has nothing to answer from. `info` must outlive the source. */
#define DECLARE_SOURCE(name) struct source *name##_source_open(struct debug_info *info);
SOURCES(DECLARE_SOURCE)

#endif

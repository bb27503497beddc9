/* The files that a log's frames resolve to. A trace_file outlives its module, which may be closed
 * to make room for another. So a module pointer from here is valid only until the next call that
 * takes the trace_files. */
#ifndef TRACES_FILES_H
#define TRACES_FILES_H

#include "base/arena.h"
#include "base/hash.h"
#include "base/problem.h"
#include "base/report.h"
#include "base/vec.h"
#include "machine/machine.h"
#include "modules/module.h"
#include "modules/module_set.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* One candidate file for a name. */
struct build {
    struct trace_file *file;
    const struct build *next; /* The likelier come first. */
    unsigned better;          /* how many have a path that fits the name better */
    bool matches_build_id;    /* A build ID confirms the match. */
};

struct trace_file {
    uint64_t stamp;
    const char *path, *stem, *build_id;
    const struct machine *machine;
    struct timespec modified;
    uint64_t code_start, code_end, load_base;
    uint32_t link_time;
    bool is_main, is_from_report, is_system_library, has_fixed_address, is_program;
    struct build alone[2]; /* one-element lists of this file, indexed by `matches_build_id` */

    struct module *module; /* Use trace_file_module, as this may be stale. */
    uint64_t pass;         /* in which `module` is valid */
    bool has_sought_code;
    struct trace_file *with_code; /* this file or a copy that has its code, or NULL */

    /* What each rule has found out about the file. */
    struct {
        const struct report *report;
        enum frame_offset meaning;
    } offsets[OFFSET_KIND_COUNT];
    size_t guessed_trace; /* 1 + first frame of the last trace that had its bias guessed */
    struct load *loads;
    const struct problem *newer_than_log; /* NULL until it is needed */
};

/* Set the first two members, and zero the rest. */
struct trace_files {
    struct module_set *modules;
    struct arena *arena; /* for the files */
    struct table by_stamp;
    struct trace_file *latest;
    VEC(struct trace_file *) open; /* in this pass */
    const char *recorded_path;     /* last path given to trace_files_find_recorded */
    const struct build *recorded, *given;
};

void trace_files_free(struct trace_files *files);

/* Begins another pass, so that idle modules can be closed to make room. Returns false, and does
 * nothing, while an open module has a damaged cache entry. */
bool trace_files_make_room(struct trace_files *files);

/* Returns an open module that has a damaged entry in the cache, or NULL. */
struct module *trace_files_find_damage(const struct trace_files *files);

struct trace_file *trace_file_of(struct trace_files *files, struct module *module);

/* Makes a build from a module that a search has just found. */
struct build *trace_files_new_build(struct trace_files *files, struct found_module found,
                                    bool matches_build_id);

struct named_builds {
    const struct build *first;
    const struct problem *problem; /* if there is none */
};

struct named_builds trace_files_find(struct trace_files *files, struct module_name name);

/* Returns the candidate builds for a path in a profile, including perf's copies in ~/.debug. Builds
 * that perf recorded come first. Returns NULL if perf has no copy. The path must outlive
 * `files`. */
const struct build *trace_files_find_recorded(struct trace_files *files, const char *path);

/* Returns the main file, or NULL. */
struct trace_file *trace_files_main(struct trace_files *files);

/* Returns the files that the user gave, the main one first, or NULL. */
const struct build *trace_files_given(struct trace_files *files);

/* Never begins a new pass to make room. The result has no module if the file has changed. */
struct found_module trace_file_find_module(struct trace_files *files, struct trace_file *file);

/* Returns NULL if the file has changed. */
struct module *trace_file_module(struct trace_files *files, struct trace_file *file);

/* Returns the module in which to look for the file's calls: its own, or for a debug-only file a
 * copy with code if there is one. `named_path` may be NULL. Returns NULL if the file has changed.
 */
struct module *trace_file_code(struct trace_files *files, struct trace_file *file,
                               const char *named_path);

#endif

/* The files that a log's frames lead to. A file outlasts its module, which may have to make room
 * for another. So a module from here is valid only until the next call that takes the set. */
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

/* A file as one of the builds that a name may mean. */
struct build {
    struct trace_file *file;
    const struct build *next; /* The likelier come first. */
    unsigned better;          /* how many have a path that fits the name better */
    bool is_vouched;          /* A build ID says that it is the one. */
};

struct trace_file {
    uint64_t stamp;
    const char *path, *stem, *build_id;
    const struct machine *machine;
    struct timespec modified;
    uint64_t code_start, code_end, load_base;
    uint32_t link_time;
    bool is_main, is_from_report, is_system_library, has_fixed_address, is_program;
    struct build alone[2]; /* for a name that has no other build, by `is_vouched` */

    struct module *module; /* Ask trace_file_module. */
    uint64_t pass;         /* in which `module` is valid */
    bool has_sought_code;
    struct trace_file *with_code; /* this file or a copy that knows all its calls, or NULL */

    /* What each rule has found out about the file. */
    struct {
        const struct report *report;
        enum frame_offset meaning;
    } offsets[OFFSET_KIND_COUNT];
    size_t guessed_trace; /* one more than the first frame of the latest trace */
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
    const char *recorded_path;     /* the latest that trace_files_find_recorded was asked */
    const struct build *recorded, *given;
};

void trace_files_free(struct trace_files *files);

/* Begins another pass, so that a module which had no room will have some. Returns false if that has
 * to wait for a module to leave its damaged entry in the cache. */
bool trace_files_make_room(struct trace_files *files);

/* Returns an open module that has a damaged entry in the cache, or NULL. */
struct module *trace_files_find_damage(const struct trace_files *files);

struct trace_file *trace_file_of(struct trace_files *files, struct module *module);

/* The module is one that a search has just found. */
struct build *trace_files_new_build(struct trace_files *files, struct found_module found,
                                    bool is_vouched);

struct named_builds {
    const struct build *first;
    const struct problem *problem; /* if there is none */
};

struct named_builds trace_files_find(struct trace_files *files, struct module_name name);

/* Returns the builds that a path in a profile may mean, with perf's copies. Those that perf has
 * recorded come first. Returns NULL if it has no copy. The path must outlive the set. */
const struct build *trace_files_find_recorded(struct trace_files *files, const char *path);

/* Returns the main file, or NULL. */
struct trace_file *trace_files_main(struct trace_files *files);

/* Returns the files that the user gave, the main one first, or NULL. */
const struct build *trace_files_given(struct trace_files *files);

/* It makes no room. If the file has changed, there is no module. */
struct found_module trace_file_find_module(struct trace_files *files, struct trace_file *file);

/* Returns NULL if the file has changed. */
struct module *trace_file_module(struct trace_files *files, struct trace_file *file);

/* Returns the module in which to look for the file's calls: its own, or for a debug-only file a
 * copy with code if there is one. `named_path` may be NULL. Returns NULL if the file has changed.
 */
struct module *trace_file_code(struct trace_files *files, struct trace_file *file,
                               const char *named_path);

#endif

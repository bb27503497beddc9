/* A process, from saved maps, from a core or as it runs: which files it has mapped, and where. */
#ifndef PROCESS_PROCESS_H
#define PROCESS_PROCESS_H

#include "base/layout.h"
#include "base/log.h"
#include "base/mappings.h"
#include "base/problem.h"
#include "base/settings.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct process;

/* Returns NULL on failure. It opens none of the mapped files. */
struct process *process_open(const struct process_origin *origin, const struct log_sink *log,
                             struct error *error);

/* For the mappings that a log lists. They have been through mappings_finish, and must outlive the
 * process. `saved_at` is the log's time, or 0. */
struct process *process_open_listed(const struct mappings *mappings, struct timespec saved_at);

/* Accepts NULL. */
void process_close(struct process *process);

/* Begins a batch of addresses. The process or its files may have changed since the last. */
void process_begin_run(struct process *process);

/* Call before looking up an address. Rereads a running process's maps if they may be out of date
 * there. This invalidates pointers to mappings, but not their strings. */
void process_follow(struct process *process, uint64_t address);

const struct mappings *process_mappings(const struct process *process);

/* What is known of a mapped file beside its name. */
struct mapped_file {
    const char *build_id;   /* or NULL */
    const char *local_path; /* a path to open instead of the mapping's name, or NULL */
    bool path_is_stale;     /* The file now at that path is not the one that was mapped. */
    bool is_newer;          /* The only sign of that is an mtime later than the core's. */
    bool is_from_report;    /* Its name is from saved maps or a core. */
};

const struct mapped_file *process_mapped_file(struct process *process,
                                              const struct mapping *mapping);

/* As load_bias_find, after process_mapped_file. The layout is that of the mapping's file, and the
 * result is remembered for as long as the file's stamp stays the same. */
bool process_load_bias(struct process *process, const struct mapping *mapping,
                       const struct layout *layout, uint64_t stamp, uint64_t *bias);

#endif

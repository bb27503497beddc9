/* A running process, read through /proc: its current mappings, and paths that open its files. */
#ifndef PROCESS_LIVE_H
#define PROCESS_LIVE_H

#include "base/mappings.h"
#include "base/problem.h"
#include "process/memory.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

struct live_process {
    pid_t pid;
    /* A descriptor of /proc/PID. It refers to this process even if the PID is reused. */
    int directory;
    /* The thread whose maps we read, and its directory. The main thread may have ended. */
    pid_t thread;
    int thread_directory;
    bool has_ended;

    uint64_t page_count;          /* pages mapped when the maps were last read */
    struct timespec last_seen_at; /* when that was, in CLOCK_REALTIME */
    /* In nanoseconds: when the maps were first and last read, and how long that has taken. */
    uint64_t first_reading, last_reading, last_cost, total_cost;
};

/* Fills an empty list. `memory` gets no descriptor if we may not read it, which is no failure. */
bool live_process_open(struct live_process *process, pid_t pid, struct memory_file *memory,
                       struct mappings *mappings, struct mapping_names *names, struct error *error);

/* Accepts a zeroed struct, or one that failed to open. */
void live_process_close(struct live_process *process);

/* True if the mapping of a file is certain to be as it was. Unlike reading the maps, this costs the
 * same however large the process is. */
bool live_process_still_maps(const struct live_process *process, const struct mapping *mapping);

/* Rate-limits rereading the maps for addresses in no known file, as a client may send many. */
bool live_process_is_worth_reading(const struct live_process *process);

/* Reads the maps again, and reopens the memory, as the process may run another program now. Returns
 * false, and leaves the last list, if the process has ended. */
bool live_process_refresh(struct live_process *process, struct memory_file *memory,
                          struct mappings *mappings, struct mapping_names *names);

/* Finds a path that opens the mapped file itself, even if the process has another root directory or
 * the file has been deleted. */
bool live_process_find_file(const struct live_process *process, const struct mapping *mapping,
                            char path[PATH_MAX]);

/* Finds a file by build ID in the debug folder of a process whose root is not ours. */
bool live_process_find_debug_file(const struct live_process *process, const char *build_id,
                                  char path[PATH_MAX]);

#endif

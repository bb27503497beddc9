#include "process/process.h"

#include "base/arena.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/memory.h"
#include "base/vec.h"
#include "process/core.h"
#include "process/live.h"
#include "process/load_bias.h"
#include "process/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum { LOCAL_FILES_TO_TRY = 256 };

/* Cached facts about a file mapping, computed on first use in each run. */
struct load {
    uint64_t run; /* in which `file` was computed, or 0 */
    struct mapped_file file;
    uint64_t stamp; /* of the file for which the bias was sought, or 0 */
    bool has_bias;
    uint64_t bias;
};

struct process {
    struct mappings mappings;
    bool borrows_mappings;
    struct load *loads; /* parallel to the mappings */
    struct mapping_names names;
    struct memory_file memory;
    struct live_process live; /* Its PID is 0 unless the process is a running one. */
    bool is_local;            /* Saved maps were made on this machine, so their inodes count. */
    struct timespec saved_at; /* 0 if unknown */
    uint64_t run;             /* counts the calls of process_begin_run */
    /* The last runs in which the maps were reread, and in which an address was in no file. */
    uint64_t run_of_reading, run_of_miss;
};

static void forget_loads(struct process *process)
{
    free(process->loads);
    process->loads = memory_zeroed(process->mappings.all.count, sizeof *process->loads);
}

/* True if the maps seem to be from this machine: a mapped file is here, with the same device and
 * inode. The device alone would match on many machines. */
static bool has_local_file(const struct mappings *mappings)
{
    for (size_t i = 0, tried = 0; i < mappings->all.count && tried < LOCAL_FILES_TO_TRY; i++) {
        const struct mapping *mapping = &mappings->all.items[i];
        if (!mapping->is_file || mapping->content == CONTENT_DATA || mapping->inode == 0)
            continue;
        tried++;
        struct stat status;
        if (stat(mapping->name, &status) == 0 && status.st_dev == mapping->device &&
            status.st_ino == mapping->inode)
            return true;
    }
    return false;
}

static bool read_saved_maps(struct process *process, const char *path, struct error *error)
{
    int failure = maps_read(AT_FDCWD, path, &process->mappings, &process->names);
    if (failure == EFBIG)
        return error_set(error, PROBLEM_TOO_MANY_MAPPINGS, .subject = path, .limit = MAPPING_LIMIT);
    if (failure)
        return error_set(error, PROBLEM_CANNOT_READ, .subject = path, .error_number = failure);
    if (process->mappings.all.count == 0)
        return error_set(error, PROBLEM_MAPS_EMPTY, .subject = path);
    process->is_local = has_local_file(&process->mappings);
    return true;
}

static bool read_origin(struct process *process, const struct process_origin *origin,
                        const struct log_sink *log, struct error *error)
{
    if (origin->kind == PROCESS_LIVE)
        return live_process_open(&process->live, origin->pid, &process->memory, &process->mappings,
                                 &process->names, error);
    struct stat status;
    /* Skip files in /proc, which have size 0: their mtime is only that of the first access. */
    if (stat(origin->path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
        process->saved_at = status.st_mtim;
    if (origin->kind == PROCESS_CORE)
        return core_open(origin->path, &process->memory, &process->mappings, &process->names, log,
                         error);
    return read_saved_maps(process, origin->path, error);
}

struct process *process_open(const struct process_origin *origin, const struct log_sink *log,
                             struct error *error)
{
    struct process *process = memory_zeroed(1, sizeof *process);
    process->memory.descriptor = -1;
    if (!read_origin(process, origin, log, error)) {
        process_close(process);
        return NULL;
    }
    forget_loads(process);
    return process;
}

struct process *process_open_listed(const struct mappings *mappings, struct timespec saved_at)
{
    struct process *process = memory_zeroed(1, sizeof *process);
    *process = (struct process){*mappings,
                                .borrows_mappings = true,
                                .memory.descriptor = -1,
                                .is_local = has_local_file(mappings),
                                .saved_at = saved_at,
                                .run = 1};
    forget_loads(process);
    return process;
}

void process_close(struct process *process)
{
    if (!process)
        return;
    if (!process->borrows_mappings)
        VEC_FREE(&process->mappings.all);
    free(process->loads);
    mapping_names_free(&process->names);
    memory_file_close(&process->memory);
    live_process_close(&process->live);
    free(process);
}

void process_begin_run(struct process *process)
{
    process->run++;
}

/* One library can take another's place at any time, so each mapping is confirmed in each run. */
static bool is_out_of_date(struct process *process, uint64_t address)
{
    const struct mapping *mapping = mappings_find(&process->mappings, address);
    const struct mapping *file = mapping ? mappings_file_for(&process->mappings, mapping) : NULL;
    if (file && process->loads[file - process->mappings.all.items].run != process->run &&
        !live_process_still_maps(&process->live, file))
        return true;
    if ((mapping && mapping->is_file) || process->run_of_miss == process->run)
        return false;
    process->run_of_miss = process->run;
    return live_process_is_worth_reading(&process->live);
}

void process_follow(struct process *process, uint64_t address)
{
    /* No library is loaded in the kernel's half, where perf's end marker also lies. */
    if (!process->live.pid || address > INT64_MAX || process->run_of_reading == process->run ||
        !is_out_of_date(process, address))
        return;
    process->run_of_reading = process->run;
    if (live_process_refresh(&process->live, &process->memory, &process->mappings, &process->names))
        forget_loads(process);
}

const struct mappings *process_mappings(const struct process *process)
{
    return &process->mappings;
}

static const char *intern(struct process *process, const char *text)
{
    return string_set_intern(&process->names.set, text, &process->names.arena);
}

static bool is_newer(const struct mapping *mapping, struct timespec saved_at)
{
    struct stat status;
    return saved_at.tv_sec && stat(mapping->name, &status) == 0 &&
           time_is_later(status.st_mtim, saved_at);
}

/* A new file often reuses the inode of the one that it replaces, so a file that is newer than the
 * maps counts as replaced too. */
static bool was_replaced(const struct process *process, const struct mapping *mapping)
{
    struct stat status;
    return process->is_local && mapping->inode && stat(mapping->name, &status) == 0 &&
           status.st_dev == mapping->device &&
           (status.st_ino != mapping->inode || is_newer(mapping, process->saved_at));
}

static struct mapped_file identify_file(struct process *process, const struct mapping *mapping)
{
    struct arena arena = {0};
    const char *id = memory_file_build_id(&process->memory, &process->mappings, mapping, &arena);
    struct mapped_file file = {.build_id = id ? intern(process, id) : NULL,
                               .is_from_report = !process->live.pid};
    arena_free(&arena);

    char path[PATH_MAX];
    const struct live_process *live = &process->live;
    if (live->pid && ((file.build_id && live_process_find_debug_file(live, file.build_id, path)) ||
                      live_process_find_file(live, mapping, path)))
        file.local_path = strcmp(path, mapping->name) == 0 ? NULL : intern(process, path);
    else if (file.build_id) /* A search will refuse a wrong file by its build ID. */
        return file;
    else if (process->memory.is_core && !mapping->is_deleted)
        file.path_is_stale = file.is_newer = is_newer(mapping, process->saved_at);
    else
        file.path_is_stale = live->pid || mapping->is_deleted || was_replaced(process, mapping);

    /* The path "NAME (deleted)" does not exist. As the local path, it keeps a search from opening
     * the file now at NAME, but lets it find a copy in a search tree. */
    if (file.path_is_stale) {
        snprintf(path, sizeof path, "%s (deleted)", mapping->name);
        file.local_path = intern(process, path);
    }
    return file;
}

const struct mapped_file *process_mapped_file(struct process *process,
                                              const struct mapping *mapping)
{
    struct load *load = &process->loads[mapping - process->mappings.all.items];
    if (load->run != process->run)
        *load = (struct load){process->run, .file = identify_file(process, mapping)};
    return &load->file;
}

bool process_load_bias(struct process *process, const struct mapping *mapping,
                       const struct layout *layout, uint64_t stamp, uint64_t *bias)
{
    struct load *load = &process->loads[mapping - process->mappings.all.items];
    if (load->stamp != stamp)
        load->has_bias = load_bias_find(layout, &process->mappings, mapping, &load->bias);
    load->stamp = stamp;
    *bias = load->bias;
    return load->has_bias;
}

#include "symbolize/address_space.h"

#include "base/c_string.h"
#include "base/hash.h"
#include "base/image.h"
#include "base/layout.h"
#include "base/mappings.h"
#include "base/memory.h"
#include "base/vec.h"
#include "object/core.h"
#include "object/maps.h"
#include "object/memory_file.h"
#include "object/process.h"
#include "symbolize/load_bias.h"
#include "symbolize/return_address.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

enum {
    WIDEST_SEGMENT_GAP = 2 << 20,
    WIDEST_ADDRESS = 52, /* These two are in bits, on AArch64. */
    NARROWEST_ADDRESS = 36,
    LOCAL_FILES_TO_TRY = 256,
};

/* What has been found out about a mapping of a file, on first need. */
struct load {
    bool is_named, is_measured;
    struct module_name name;
    bool path_is_stale; /* Whatever has the path now is not what was mapped. */
    bool fits;
    uint64_t bias;
};

struct address_space {
    struct mappings mappings;
    struct load *loads; /* parallel to the mappings */
    struct mapping_names names;
    struct memory_file memory;
    struct process process; /* with no ID unless it is running */
    bool is_local;          /* Saved maps were made on this machine, so their inodes count. */
    time_t saved_at;        /* 0 if unknown */
};

static struct address_space *create_space(void)
{
    struct address_space *space = memory_zeroed(1, sizeof *space);
    space->memory.descriptor = -1;
    return space;
}

static void forget_loads(struct address_space *space)
{
    free(space->loads);
    space->loads = memory_zeroed(space->mappings.all.count, sizeof *space->loads);
}

static struct address_space *finish_space(struct address_space *space, bool is_read)
{
    if (!is_read) {
        address_space_free(space);
        return NULL;
    }
    forget_loads(space);
    return space;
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

static bool read_saved_maps(struct address_space *space, const char *path, struct error *error)
{
    int failure = maps_read(path, &space->mappings, &space->names);
    if (failure)
        return error_set(error, failure == ENOENT ? ERROR_NO_FILE : ERROR_BAD_FILE, "%s: %s", path,
                         strerror(failure));
    if (space->mappings.all.count == 0)
        return error_set(error, ERROR_BAD_FILE,
                         "%s: no mapping in it; it should be a copy of /proc/PID/maps", path);
    struct stat status;
    /* A file of /proc has no size, and its time is that of the first look at it. */
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
        space->saved_at = status.st_mtime;
    space->is_local = has_local_file(&space->mappings);
    return true;
}

struct address_space *address_space_from_maps(const char *path, struct error *error)
{
    struct address_space *space = create_space();
    return finish_space(space, read_saved_maps(space, path, error));
}

struct address_space *address_space_from_process(pid_t pid, struct error *error)
{
    struct address_space *space = create_space();
    return finish_space(space, process_open(&space->process, pid, &space->memory, &space->mappings,
                                            &space->names, error));
}

struct address_space *address_space_from_core(const char *path, struct error *error)
{
    struct address_space *space = create_space();
    return finish_space(space,
                        core_open(path, &space->memory, &space->mappings, &space->names, error));
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    VEC_FREE(&space->mappings.all);
    free(space->loads);
    mapping_names_free(&space->names);
    memory_file_close(&space->memory);
    process_close(&space->process);
    free(space);
}

static const char *keep(struct address_space *space, const char *text)
{
    return string_set_intern(&space->names.set, text, &space->names.arena);
}

/* A new file often reuses the inode of the one that it replaces, so a file that is newer than the
 * maps counts as replaced too. */
static bool was_replaced(const struct address_space *space, const struct mapping *mapping)
{
    struct stat status;
    return space->is_local && mapping->inode && stat(mapping->name, &status) == 0 &&
           status.st_dev == mapping->device &&
           (status.st_ino != mapping->inode ||
            (space->saved_at && status.st_mtime > space->saved_at));
}

static void name_file(struct address_space *space, const struct mapping *mapping, struct load *load)
{
    struct module_name *name = &load->name;
    *name = (struct module_name){.kind = MODULE_FILE, .path = mapping->name};
    char build_id[BUILD_ID_TEXT_SIZE], path[PATH_MAX];
    if (memory_file_build_id(&space->memory, &space->mappings, mapping, build_id))
        name->build_id = keep(space, build_id);

    const struct process *process = &space->process;
    if (process->pid && ((name->build_id && process_find_debug_file(process, build_id, path)) ||
                         process_find_file(process, mapping, path)))
        name->local_path = strcmp(path, mapping->name) == 0 ? NULL : keep(space, path);
    else if (!name->build_id) /* With one, the cache knows a wrong file by itself. */
        load->path_is_stale = process->pid || mapping->is_deleted || was_replaced(space, mapping);
    /* With the kernel's name for a deleted file as its local path, the module cache does not open
     * what has the path now, but can still find a copy under --search. */
    if (load->path_is_stale) {
        snprintf(path, sizeof path, "%s (deleted)", mapping->name);
        name->local_path = keep(space, path);
    }
    load->is_named = true;
}

/* Returns the module of a mapping of a file, with no location yet. */
static struct module_location find_module(struct address_space *space, struct module_cache *cache,
                                          const struct mapping *mapping, uint64_t *bias)
{
    struct load *load = &space->loads[mapping - space->mappings.all.items];
    if (!load->is_named)
        name_file(space, mapping, load);
    struct found_module found = module_cache_find(cache, &load->name);
    struct module_location result = {.path = mapping->name, .problem = found.problem};
    if (load->path_is_stale &&
        (!found.module || paths_are_same_file(module_path(found.module), mapping->name))) {
        result.problem =
            "the mapped file has been deleted or replaced; give a copy with -e or --search";
        return result;
    }
    if (!found.module)
        return result;
    if (!load->is_measured)
        load->fits =
            load_bias_find(module_layout(found.module), &space->mappings, mapping, &load->bias);
    load->is_measured = true;
    *bias = load->bias;
    result.module = load->fits ? found.module : NULL;
    result.problem =
        load->fits ? NULL : "the mapping does not fit the file: another build, or mapped as data";
    return result;
}

/* Anonymous memory that closely follows a file may be its .bss, or code moved to huge pages. */
static const struct mapping *file_before(const struct mappings *mappings,
                                         const struct mapping *mapping)
{
    for (const struct mapping *at = mapping;
         at > mappings->all.items && mapping - at < MAPPINGS_PER_LOAD; at--) {
        if (at->is_disputed || at->start - at[-1].end > WIDEST_SEGMENT_GAP)
            break;
        if (at[-1].is_file)
            return at - 1;
    }
    return NULL;
}

static const char *describe_memory(const struct mapping *mapping)
{
    const char *label = mapping->name ? mapping->name : "";
    if (mapping->is_disputed)
        return "several mappings hold this address; give the maps of one process";
    if (strcmp(label, "[vdso]") == 0 || strcmp(label, "[vsyscall]") == 0)
        return "in the kernel's [vdso], which has no file";
    if (strcmp(label, "[heap]") == 0)
        return "in the [heap], not in a file";
    if (starts_with(label, "[stack"))
        return "in the [stack], not in a file";
    return mapping->content == CONTENT_CODE ? "in anonymous code, perhaps from a JIT compiler"
                                            : "in anonymous memory, not in a file";
}

static struct module_location find_byte(struct address_space *space, struct module_cache *cache,
                                        uint64_t address)
{
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (!mapping)
        return (struct module_location){.problem = "nothing is mapped at this address"};
    const struct mapping *file =
        mapping->is_file ? mapping : file_before(&space->mappings, mapping);
    if (file) {
        uint64_t bias = 0;
        struct module_location found = find_module(space, cache, file, &bias);
        if (found.module && layout_find_segment(module_layout(found.module), address - bias)) {
            found.location = location_of_address(address - bias);
            return found;
        }
        if (mapping->is_file)
            return (struct module_location){
                .path = found.path,
                .problem = found.module ? "between the segments of the file" : found.problem};
    }
    return (struct module_location){.problem = describe_memory(mapping)};
}

/* The byte before a return address is the one that is sure to be in the caller's mapping. */
static struct module_location find_return(struct address_space *space, struct module_cache *cache,
                                          uint64_t address)
{
    struct module_location found = find_byte(space, cache, address - 1);
    if (found.module)
        found.location.value++;
    return found;
}

/* Maps do not name the machine, so we try fewer and fewer bits, and let the file at each address
 * say whether its machine signs addresses in that way. */
static bool find_signed(struct address_space *space, struct module_cache *cache, uint64_t address,
                        struct module_location *found)
{
    for (unsigned width = WIDEST_ADDRESS; width >= NARROWEST_ADDRESS; width--) {
        uint64_t bare = address & ~(UINT64_MAX << width);
        *found = find_return(space, cache, bare);
        if (found->module &&
            return_address_strip(found->module, address, bare - found->location.value) == bare)
            return true;
    }
    return false;
}

static void follow_process(struct address_space *space, uint64_t address)
{
    /* No library is loaded in the kernel's half, where perf's end marker also lies. */
    if (address > INT64_MAX)
        return;
    const struct mapping *mapping = mappings_find(&space->mappings, address);
    if (process_refresh(&space->process, !mapping || !mapping->is_file, &space->mappings,
                        &space->names))
        forget_loads(space);
}

struct module_location address_space_find(struct address_space *space, struct module_cache *cache,
                                          uint64_t address, bool is_return_address)
{
    if (space->process.pid)
        follow_process(space, address - is_return_address);
    if (!is_return_address)
        return find_byte(space, cache, address);
    struct module_location found;
    if (!mappings_find(&space->mappings, address - 1) && find_signed(space, cache, address, &found))
        return found;
    return find_return(space, cache, address);
}

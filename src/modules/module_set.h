/* Resolves a name to the module for the file that has that name now. Results are cached, failures
 * too. An open file is checked at its first use in each pass, and the paths that a search tried are
 * checked when the pacer allows. */
#ifndef MODULES_MODULE_SET_H
#define MODULES_MODULE_SET_H

#include "base/problem.h"
#include "base/query.h"
#include "modules/binaries.h"
#include "modules/module.h"
#include "search/file_search.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Once cached names and problems exceed this many bytes, the next pass discards them all. */
enum { MODULE_NAME_MEMORY_LIMIT = 8 << 20 };

/* What is known of a wanted module. Any string may be NULL, and none need outlast the call. */
struct module_name {
    enum query_owner owner;
    const char *path;     /* perhaps on another machine, or a base name; a kernel module's name */
    const char *build_id; /* in lower-case hexadecimal; a file with another is never used */
    const char *kernel_release;
    const char *local_path; /* tried in place of `path` on this machine, as /proc/PID/root/... is */
    bool is_from_report;    /* Then the guard applies, and the name may be inexact. */
    bool needs_code;        /* Accept only a file that passes object_knows_calls. */
    unsigned build;         /* as in struct wanted_binary */
};

/* The module and the problem last until the next pass. */
struct found_module {
    struct module *module;
    const struct problem *problem; /* if there is no module */
    bool is_new_problem;
    /* The pool is full; retry in a later pass. The first name of a pass always has room. */
    bool has_no_room;
    struct build_rank rank;
};

struct module_set;

/* What the options point to must outlive the set. */
struct module_set *module_set_create(struct search_options search);
void module_set_free(struct module_set *set);

/* Opens the main module, which the user chose by path or build ID. Later names resolve to it if
 * they match: by build ID if they have one, else by base name, or as the kernel if it is one. A
 * MODULE_FIXED module is not reopened when its file changes. Returns NULL on failure. The strings
 * must outlive the set. */
struct module *module_set_open_main(struct module_set *set, const char *path, const char *build_id,
                                    enum module_kind kind, struct error *error);

/* Before its first query, a fixed main module may have no checksum to tell a touch from an
 * overwrite, but it has read only headers. So this reopens it if it seems overwritten and its size
 * and first bytes are the same. Returns the main module. */
struct module *module_set_reopen_touched_main(struct module_set *set);

/* Allows all modules that were found so far to be closed. */
void module_set_begin_pass(struct module_set *set);

uint64_t module_set_pass(const struct module_set *set);

/* True if this pass has opened so many small files that the next should begin, and reuse their
 * memory. It is only advice. */
bool module_set_is_crowded(const struct module_set *set);

/* Returns the main module of this pass, if the user chose one. */
struct found_module module_set_main(const struct module_set *set);

const struct settings *module_set_settings(const struct module_set *set);

bool module_set_main_is_kernel(struct module_set *set);

struct found_module module_set_find(struct module_set *set, const struct module_name *name);

#endif

/* Finds the modules that input names, and keeps a bounded number of them open. It also remembers
 * which could not be found. */
#ifndef SYMBOLIZER_MODULE_SET_H
#define SYMBOLIZER_MODULE_SET_H

#include "base/problem.h"
#include "base/query.h"
#include "base/settings.h"
#include "symbolizer/module.h"

#include <stdbool.h>

/* Bounds on what stays open, beside the main module. The largest module does not count towards the
 * memory, so that a kernel can stay open with its modules. */
enum { OPEN_MODULE_LIMIT = 256, OPEN_MODULE_MEMORY_LIMIT = 1 << 30 };

/* Past this many bytes of names and problems, a trim forgets them all. */
enum { MODULE_NAME_MEMORY_LIMIT = 4 << 20 };

/* What is known of a wanted module. Any string may be NULL, and none need outlast the call. */
struct module_name {
    enum query_owner owner;
    const char *path;     /* perhaps on another machine, or a base name; a kernel module's name */
    const char *build_id; /* in lower-case hexadecimal; a file with another is never used */
    const char *kernel_release;
    const char *local_path; /* tried in place of `path` on this machine, as /proc/PID/root/... is */
};

struct found_module {
    struct module *module;
    const struct problem *problem; /* if there is no module */
    bool is_new_problem;
};

struct module_set;

/* Each search directory is walked once, on first need. The settings must outlive the set. */
struct module_set *module_set_create(const struct settings *settings);
void module_set_free(struct module_set *set);

/* Opens the module that the user chose, by its path or else by its build ID, and keeps it open.
 * From then on it stands for any name that fits it: by build ID if there is one, else by base name,
 * and for the kernel if it is one. Returns NULL on failure. */
struct module *module_set_open_main(struct module_set *set, const char *path, const char *build_id,
                                    struct error *error);

/* The result lasts until the next trim. */
struct found_module module_set_find(struct module_set *set, const struct module_name *name);

/* True if so much is open that the caller should finish with it, and trim. */
bool module_set_is_full(const struct module_set *set);

/* Closes the least recently used modules until the rest are within bounds. Call it after
 * each batch, as it costs little: a module is checked at its first use after a trim, and opened
 * again if its file was overwritten. What module_set_open_main returned is never closed. */
void module_set_trim(struct module_set *set);

#endif

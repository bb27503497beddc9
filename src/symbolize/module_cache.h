/* Finds the modules that input names, and keeps a bounded number of them open. It also remembers
 * which could not be found. */
#ifndef SYMBOLIZE_MODULE_CACHE_H
#define SYMBOLIZE_MODULE_CACHE_H

#include "base/error.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stddef.h>

/* Bounds on what stays open, beside the main module. The largest module does not count towards the
 * memory, so that a kernel can stay open with its modules. */
enum { OPEN_MODULE_LIMIT = 256, OPEN_MODULE_MEMORY_LIMIT = 1 << 30 };

/* Past this many bytes of names and problems, a trim forgets them all. */
enum { MODULE_NAME_MEMORY_LIMIT = 4 << 20 };

/* What is known of a wanted module. Any string may be NULL, and none need outlast the call. */
struct module_name {
    enum module_kind { MODULE_FILE, MODULE_KERNEL, MODULE_KERNEL_MODULE } kind;
    const char *path;     /* perhaps on another machine, or a base name; a kernel module's name */
    const char *build_id; /* in lower-case hexadecimal; a file with another is never used */
    const char *kernel_release;
    const char *local_path; /* tried in place of `path` on this machine, as /proc/PID/root/... is */
};

struct found_module {
    struct module *module;
    const char *problem; /* If there is no module: why, in a few words, with what to do. */
};

struct module_cache;

/* Files are also sought anywhere below the search directories, each of which is walked once, on
 * first need. The options and the directories must outlive the cache. */
struct module_cache *module_cache_create(const struct module_options *options,
                                         const char *const *search_directories,
                                         size_t search_directory_count);
void module_cache_free(struct module_cache *cache);

/* Opens the module that the user chose, by its path or else by its build ID, and keeps it open.
 * From then on it stands for any name that fits it: by build ID if there is one, else by base name,
 * and for the kernel if it is one. Returns NULL on failure. */
struct module *module_cache_open_main(struct module_cache *cache, const char *path,
                                      const char *build_id, struct error *error);

/* The result lasts until the next trim. */
struct found_module module_cache_find(struct module_cache *cache, const struct module_name *name);

/* True if so much is open that the caller should finish with it, and trim. */
bool module_cache_is_full(const struct module_cache *cache);

/* Closes the least recently used modules until the rest are within bounds. Call it after
 * each batch, as it costs little: a module is checked at its first use after a trim, and opened
 * again if its file was overwritten. What module_cache_open_main returned is never closed. */
void module_cache_trim(struct module_cache *cache);

#endif

/* Turns a kernel's run-time addresses into symbols and offsets, by its table of symbols. Those lead
 * to lines wherever KASLR has put the kernel and its modules. */
#ifndef SYMBOLIZER_KERNEL_ADDRESSES_H
#define SYMBOLIZER_KERNEL_ADDRESSES_H

#include "base/arena.h"
#include "base/problem.h"
#include "base/report.h"
#include "base/settings.h"
#include "modules/module_set.h"
#include "modules/query_address.h"
#include "process/kallsyms.h"

#include <stdbool.h>
#include <stdint.h>

/* Zero has no table. */
struct kernel_addresses {
    struct kallsyms *table; /* that the user gave */
    const char *path;
    const char *release; /* or NULL */
    bool has_sought_release;
    const struct settings *settings;
    struct arena arena;

    /* Without a table from the user, the running kernel's says which module has a function. */
    struct kallsyms *running;
    bool has_sought_running;
};

bool kernel_addresses_open(struct kernel_addresses *kernel, const char *path,
                           const struct settings *settings, struct error *error);
void kernel_addresses_close(struct kernel_addresses *kernel);

struct kernel_address {
    const struct kallsyms_symbol *symbol; /* NULL if the table has none there */
    struct found_module found;            /* Its problem may be `problem`. */
    struct query_address target;
    struct problem problem;
};

/* There must be a table. */
void kernel_addresses_find(struct kernel_addresses *kernel, struct module_set *modules,
                           uint64_t address, bool is_return, struct kernel_address *result);

/* Gives the frames that have only an address their symbols, and those that lack their module that.
 * The new strings last until kernel_addresses_close. */
void kernel_addresses_name_frames(struct kernel_addresses *kernel, struct module_set *modules,
                                  const struct report_batch *batch);

#endif

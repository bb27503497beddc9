/* Turns a kernel's run-time addresses into symbol+offset, using kallsyms. That form can be looked
 * up wherever KASLR has put the kernel and its modules. */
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

/* A zeroed struct has no table. */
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
    struct found_module found;            /* Its `problem` may point to the member below. */
    struct query_address target;
    struct problem problem;
};

/* Requires `kernel->table`. */
void kernel_addresses_find(struct kernel_addresses *kernel, struct module_set *modules,
                           uint64_t address, bool is_return, struct kernel_address *result);

/* Fills in the symbol of kernel frames that have only an address, and the module of those that lack
 * one. The new strings last until kernel_addresses_close. */
void kernel_addresses_name_frames(struct kernel_addresses *kernel, struct module_set *modules,
                                  const struct report_batch *batch);

#endif

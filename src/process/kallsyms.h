/* A kernel's own table of its symbols: /proc/kallsyms, a copy of that, or a System.map. */
#ifndef PROCESS_KALLSYMS_H
#define PROCESS_KALLSYMS_H

#include "base/problem.h"

#include <stdbool.h>
#include <stdint.h>

enum { KALLSYMS_SIZE_LIMIT = 256 << 20 };

struct kallsyms;

struct kallsyms_symbol {
    uint64_t address;
    uint64_t size; /* up to the next symbol, as in a trace; 0 for the last of its module */
    const char *name;
    const char *module; /* NULL for the kernel's own */
    bool is_code;
};

/* Returns NULL on failure. It fails if all addresses are zero, unless `may_be_zeroed`. */
struct kallsyms *kallsyms_read(const char *path, bool may_be_zeroed, struct error *error);

/* Accepts NULL. */
void kallsyms_free(struct kallsyms *table);

/* Returns the symbol that holds the address, or NULL. */
const struct kallsyms_symbol *kallsyms_find(const struct kallsyms *table, uint64_t address);

uint64_t kallsyms_lowest_code(const struct kallsyms *table);

/* Returns the module that defines this function, or NULL if the kernel itself, no module or several
 * modules do. */
const char *kallsyms_module_of(struct kallsyms *table, const char *name);

/* Returns the kernel's release if the table's path tells it, or NULL. */
const char *kallsyms_release(const struct kallsyms *table);

#endif

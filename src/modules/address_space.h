/* Turns an address of a process into a module and an address in that module. */
#ifndef MODULES_ADDRESS_SPACE_H
#define MODULES_ADDRESS_SPACE_H

#include "base/problem.h"
#include "modules/module.h"
#include "modules/module_set.h"
#include "process/process.h"

#include <stdbool.h>
#include <stdint.h>

struct process_address {
    struct found_module found; /* The module is NULL unless the address lies in one. */
    uint64_t address;          /* as the file was linked */
    const char *path;  /* of the mapped file as the process knew it, or NULL if there is none */
    bool has_build_id; /* The module matches a build ID read from the process's memory. */
    enum problem_code problem; /* why there is no module, unless `found` has a problem */
};

/* Finds the module of a file mapping, and leaves `address` 0. `build` is as in struct
 * module_name. */
struct process_address address_space_file(struct process *process, struct module_set *modules,
                                          const struct mapping *mapping, unsigned build);

/* The result is valid until the module set's next pass. A return address is not stepped back. It
 * may lie just past its mapping, and may carry a pointer authentication code. */
struct process_address address_space_find(struct process *process, struct module_set *modules,
                                          uint64_t address, bool is_return, unsigned build);

#endif

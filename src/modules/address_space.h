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
    struct module *module; /* or NULL */
    uint64_t address;      /* as the file was linked */
    const char *path;      /* of the mapped file as the process knew it, or NULL if there is none */
    /* Without a module, one of these says why. The first belongs to the module set. */
    const struct problem *search_problem;
    enum problem_code problem;
};

/* The result lasts until the set's next pass. A return address is not stepped back, but it may lie
 * just past its mapping, and be signed by pointer authentication. */
struct process_address address_space_find(struct process *process, struct module_set *modules,
                                          uint64_t address, bool is_return);

#endif

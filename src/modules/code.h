/* What a module's code says about a link-time address. */
#ifndef MODULES_CODE_H
#define MODULES_CODE_H

#include "base/answer.h"
#include "format/object.h"
#include "modules/module.h"

#include <stdbool.h>
#include <stdint.h>

/* The first says whether a call returns to the address. The second says whether one returns a few
 * bytes later, as it does if an unwinder has stepped back. In a debug-only file, the calls that the
 * debug information lists stand in for the code. */
enum call_evidence code_follows_call(struct module *module, uint64_t address);
enum call_evidence code_is_in_call(struct module *module, uint64_t address);

/* True if a signal handler returns to the address, or to one of the `distance` bytes after it. */
bool code_has_trampoline(struct module *module, uint64_t address, unsigned distance);

/* Where an address lies in the function before it, if its symbol is known. */
struct function_place {
    bool is_known;
    uint64_t offset, size;
};

struct function_place code_find_function(struct module *module, uint64_t address);

/* True if the instructions from `start` on can be read, and none begins `offset` bytes later. */
bool code_splits_instruction(struct module *module, uint64_t start, uint64_t offset);

/* True if the function with this stored name holds the address, or has been inlined there. `answer`
 * is scratch space. */
bool code_is_of_function(struct module *module, uint64_t address, const char *name,
                         struct answer *answer);

#endif

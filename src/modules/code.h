/* What a module's code says about a link-time address. */
#ifndef MODULES_CODE_H
#define MODULES_CODE_H

#include "base/answer.h"
#include "format/object.h"
#include "modules/module.h"

#include <stdbool.h>
#include <stdint.h>

/* code_follows_call says whether a call returns to the address. code_is_in_call says whether one
 * returns a few bytes later, as when an unwinder has stepped back. For a debug-only file, both use
 * the call sites in the debug information. */
enum call_evidence code_follows_call(struct module *module, uint64_t address);
enum call_evidence code_is_in_call(struct module *module, uint64_t address);

/* True if a signal handler returns to the address, or to one of the `distance` bytes after it. */
bool code_has_trampoline(struct module *module, uint64_t address, unsigned distance);

/* An address's offset from the preceding function symbol, and that symbol's size, if known. */
struct function_place {
    bool is_known;
    uint64_t offset, size;
};

struct function_place code_find_function(struct module *module, uint64_t address);

/* True if `start + offset` is in the middle of an instruction, decoding from `start`. False if the
 * code cannot be decoded. */
bool code_splits_instruction(struct module *module, uint64_t start, uint64_t offset);

/* True if the function with this name, as stored in the file, contains the address or is inlined
 * there. `answer` is scratch space. */
bool code_is_of_function(struct module *module, uint64_t address, const char *name,
                         struct answer *answer);

#endif

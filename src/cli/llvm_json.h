/* Prints answers in llvm-symbolizer's style JSON. */
#ifndef CLI_LLVM_JSON_H
#define CLI_LLVM_JSON_H

#include "cli/llvm_answer.h"
#include "cli/output.h"

#include <stdbool.h>

/* Set the first two members, and zero the rest. */
struct llvm_json {
    struct output *output;
    bool is_indented;
    unsigned depth;
    bool is_empty; /* The innermost open array or object has nothing in it yet. */
};

/* Between these two, the answers are the elements of one array. Otherwise each ends its line. */
void llvm_json_begin_list(struct llvm_json *json);
void llvm_json_end_list(struct llvm_json *json);

void llvm_json_print(struct llvm_json *json, const struct llvm_request *request,
                     const struct llvm_answer *answer);

#endif

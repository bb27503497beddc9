/* Prints answers in llvm-symbolizer's styles LLVM and GNU. */
#ifndef CLI_LLVM_TEXT_H
#define CLI_LLVM_TEXT_H

#include "cli/llvm_answer.h"
#include "cli/llvm_options.h"
#include "cli/output.h"

/* A line that is no query is echoed, which clients use to find the end of an answer. */
void llvm_text_print(struct output *output, const struct llvm_options *options,
                     const struct llvm_request *request, const struct llvm_answer *answer);

#endif

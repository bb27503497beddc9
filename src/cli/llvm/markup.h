/* --filter-markup: copies the input, and replaces its symbolizer markup with text as LLVM does. */
#ifndef CLI_LLVM_MARKUP_H
#define CLI_LLVM_MARKUP_H

#include "cli/llvm/options.h"
#include "cli/output.h"

void llvm_filter_markup(const struct llvm_options *options, struct symbolizer *symbolizer,
                        struct output *output);

#endif

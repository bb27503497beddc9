/* Prints results in llvm-symbolizer's styles: LLVM, GNU and JSON. */
#ifndef CLI_LLVM_PRINTER_H
#define CLI_LLVM_PRINTER_H

#include "cli/input.h"
#include "cli/json.h"
#include "cli/llvm/options.h"
#include "cli/llvm/syntax.h"
#include "cli/output.h"
#include "symbolizer/symbolizer.h"

struct llvm_printer {
    const struct llvm_options *options;
    struct json json; /* While an array is open in it, the results are its elements. */
    struct output output;
};

/* One line of input, and its result. */
struct llvm_exchange {
    struct line line;
    struct llvm_query query;
    const char *module_name; /* for JSON: the path, or the build ID in upper case */
    const char *problem;     /* why a valid query has no module */
    const struct result *result;
};

/* A line that is not a query is echoed, which clients use to find the end of an answer. */
void llvm_print(struct llvm_printer *printer, const struct llvm_exchange *exchange);

#endif

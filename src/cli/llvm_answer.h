/* Recasts the engine's answers as the records that llvm-symbolizer prints. */
#ifndef CLI_LLVM_ANSWER_H
#define CLI_LLVM_ANSWER_H

#include "base/answer.h"
#include "base/vec.h"
#include "cli/llvm_options.h"
#include "cli/llvm_query.h"
#include "cli/query.h"
#include "symbolize/batch.h"
#include "symbolize/module.h"

#include <stdbool.h>
#include <stdint.h>

struct llvm_request {
    struct line line;
    struct llvm_query query;
    const char *module_name; /* the path, or the build ID in upper case; never NULL */
    struct module *module;
    const char *problem; /* why a valid query has no module */
};

/* In these two, what is unknown is NULL or 0. */
struct llvm_frame {
    const char *function, *file;
    uint32_t line, column, discriminator;
    bool is_approximate; /* The location is that of earlier code. */
    const char *start_file;
    uint32_t start_line;
    bool has_start;
    uint64_t start;
};

struct llvm_data {
    const char *name;
    uint64_t start, size;
    const char *file;
    uint32_t line;
};

/* Zero is an empty one. */
struct llvm_answer {
    VEC(struct llvm_frame) frames; /* for CODE: at least one, the innermost first */
    struct llvm_data data;         /* for DATA */
    struct batch *lookback;        /* for --skip-line-zero; NULL until it is needed */
};

/* Sets the part that the request's command asks for. */
void llvm_answer_set(struct llvm_answer *result, const struct llvm_options *options,
                     const struct llvm_request *request, const struct answer *answer);
void llvm_answer_free(struct llvm_answer *result);

#endif

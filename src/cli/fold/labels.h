/* The text of a frame in a folded stack, by the conventions of stackcollapse-perf.pl. */
#ifndef CLI_FOLD_LABELS_H
#define CLI_FOLD_LABELS_H

#include "base/bytes.h"
#include "base/stack_set.h"
#include "base/vec.h"
#include "cli/options.h"
#include "logs/perf.h"
#include "symbolizer/symbolizer.h"

#include <stdbool.h>
#include <stdint.h>

/* Set the first member, and zero the rest. */
struct labels {
    const struct options *options;
    struct name_list distinct;
    VEC(uint32_t)
    items; /* Each function below appends numbers here, from the outermost frame in. */
    byte_vec text;
};

void labels_add_command(struct labels *labels, const char *command);
void labels_add_answer(struct labels *labels, const struct result *result,
                       const struct perf_line *line);

/* Uses perf's own name. */
void labels_add_line(struct labels *labels, const struct perf_line *line, bool is_inlined);

void labels_free(struct labels *labels);

#endif

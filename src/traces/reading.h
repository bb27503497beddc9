/* A reading is one interpretation of a frame: a file and a position to look up, or a problem. */
#ifndef TRACES_READING_H
#define TRACES_READING_H

#include "base/problem.h"
#include "base/vec.h"
#include "modules/query_address.h"

#include <stdbool.h>
#include <stdint.h>

struct reading {
    uint32_t frame;      /* its index in the batch */
    bool is_alternative; /* The frame has a likelier reading before this one. */
    bool is_by_address;  /* Later sections may hold the address too. */
    bool is_variable;
    const struct problem *problem; /* If it is set, there is no file. */
    const struct problem *doubt;   /* why this reading may be wrong or ambiguous, or NULL */
    struct trace_file *file;
    struct indexed_position position;
};

typedef VEC(struct reading) reading_vec;

#endif

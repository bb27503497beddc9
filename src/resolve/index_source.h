/* Answers from a saved index, which has an answer and a reason for every place. */
#ifndef RESOLVE_INDEX_SOURCE_H
#define RESOLVE_INDEX_SOURCE_H

#include "base/answer.h"
#include "base/layout.h"
#include "index/file.h"
#include "resolve/source.h"

#include <stdbool.h>

/* The file and the layout must outlive the source. */
struct source *index_source_open(const struct index_file *file, const struct layout *layout,
                                 bool gives_function_details);

/* As resolver_visit_rows. */
struct reason index_source_visit_rows(struct source *base, place_visitor *visit, void *context);

#endif

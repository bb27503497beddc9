#include "resolve/index_source.h"

#include "base/memory.h"
#include "dwarf/scratch.h"
#include "index/answer_reader.h"

#include <stdlib.h>

struct index_source {
    struct source source;
    const struct layout *layout;
    struct answer_reader reader;
    bool gives_function_details;
};

static bool find(struct source *base, struct answer *answer, struct scratch_pool *scratch)
{
    (void)scratch;
    const struct index_source *source = (struct index_source *)base;
    if (!answer_reader_find(&source->reader, answer, source->gives_function_details)) {
        answer->frames.count = 0;
        answer->variable = (struct variable_extent){0};
        answer->reason = (struct reason){.kind = REASON_DAMAGED};
    }
    return true;
}

static void close_source(struct source *source)
{
    free(source);
}

struct source *index_source_open(const struct object *object, bool gives_function_details)
{
    static const struct source_methods methods = {.find = find, .close = close_source};
    struct index_source *source = memory_zeroed(1, sizeof *source);
    *source = (struct index_source){.source = {&methods},
                                    .layout = &object->layout,
                                    .gives_function_details = gives_function_details};
    answer_reader_open(&source->reader, object->index);
    return &source->source;
}

struct reason index_source_visit_rows(struct source *base, place_visitor *visit, void *context)
{
    const struct index_source *source = (struct index_source *)base;
    struct reason reason;
    if (!answer_reader_visit_rows(&source->reader, source->layout, visit, context, &reason))
        return (struct reason){.kind = REASON_DAMAGED};
    return reason;
}

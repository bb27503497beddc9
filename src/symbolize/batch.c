#include "symbolize/batch.h"

#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "dwarf/scratch.h"
#include "resolve/resolver.h"
#include "symbolize/module_internal.h"

#include <stdint.h>

struct request {
    struct module *module;
    struct location location;
};

struct batch {
    VEC(struct request) requests;
    keyed_vec by_module;
    VEC(struct place) places; /* of one module's requests */
    struct scratch_pool scratch;
    struct answer answer;
};

struct batch *batch_create(enum frame_selection selection)
{
    /* Most of the answer's frames are never used, and untouched pages cost nothing. */
    struct batch *batch = pages_reserve(sizeof *batch);
    batch->answer.frames.selection = selection;
    return batch;
}

void batch_free(struct batch *batch)
{
    VEC_FREE(&batch->requests);
    VEC_FREE(&batch->by_module);
    VEC_FREE(&batch->places);
    scratch_pool_free(&batch->scratch);
    pages_release(batch, sizeof *batch);
}

void batch_add(struct batch *batch, struct module *module, struct location location)
{
    VEC_PUSH(&batch->requests) = (struct request){module, location};
}

static struct place next_place(const struct request *request, const struct section *previous)
{
    return location_next_place(module_layout(request->module), &request->location, previous);
}

/* Tells each module all that it is about to be asked. */
static void look_ahead(struct batch *batch)
{
    size_t count = batch->requests.count;
    VEC_RESERVE(&batch->by_module, count);
    struct keyed *order = batch->by_module.items;
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){(uintptr_t)batch->requests.items[i].module, i};
    sort_keyed(order, count);

    VEC_RESERVE(&batch->places, count);
    size_t place_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct request *request = &batch->requests.items[order[i].value];
        struct place place = next_place(request, NULL);
        if (place.section)
            batch->places.items[place_count++] = place;
        if (place_count > 0 && (i + 1 == count || order[i + 1].key != order[i].key)) {
            resolver_look_ahead(module_resolver(request->module), batch->places.items, place_count,
                                &batch->scratch);
            place_count = 0;
        }
    }
}

/* As in GNU, the first section that holds the address and has an answer wins. */
static void answer_request(struct batch *batch, const struct request *request)
{
    struct answer *answer = &batch->answer;
    answer->place = (struct place){0};
    answer->reason = (struct reason){.kind = REASON_NO_SECTION};
    answer->frames.count = 0;
    while (answer->frames.count == 0) {
        struct place place = next_place(request, answer->place.section);
        if (!place.section)
            break;
        answer->place = place;
        resolver_find(module_resolver(request->module), answer, &batch->scratch);
    }
}

void batch_run(struct batch *batch, answer_receiver *receive, void *context)
{
    look_ahead(batch);
    for (size_t i = 0; i < batch->requests.count; i++) {
        answer_request(batch, &batch->requests.items[i]);
        receive(context, i, &batch->answer);
    }
    batch->requests.count = 0;
}

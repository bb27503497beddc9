#include "symbolize/batch.h"

#include "base/layout.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/vec.h"
#include "dwarf/scratch.h"
#include "symbolize/module_internal.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct request {
    struct module *module;
    struct place first_place;
    bool is_address; /* Later sections may hold it too. */
};

struct batch {
    VEC(struct request) requests;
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
    VEC_FREE(&batch->places);
    scratch_pool_free(&batch->scratch);
    pages_release(batch, sizeof *batch);
}

void batch_reserve(struct batch *batch, size_t count)
{
    VEC_RESERVE(&batch->requests, count);
}

void batch_add(struct batch *batch, struct module *module, struct location location)
{
    struct place place =
        module ? location_first_place(module_layout(module), location) : (struct place){0};
    VEC_PUSH(&batch->requests) = (struct request){module, place, location.kind == LOCATION_ADDRESS};
}

static struct place next_place(const struct request *request, struct place place)
{
    if (!request->is_address)
        return (struct place){0};
    return layout_next_place(module_layout(request->module), place.section->address + place.offset,
                             place.section);
}

static struct keyed *sort_by_module(const struct request *requests, size_t count)
{
    struct keyed *order = memory_resize(NULL, count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = (struct keyed){(uintptr_t)requests[i].module, i};
    sort_keyed(order, count);
    return order;
}

/* Tells each module all that it is about to be asked. */
static void look_ahead(struct batch *batch)
{
    const struct request *requests = batch->requests.items;
    size_t count = batch->requests.count;
    struct keyed *order = NULL; /* Most batches are for one module, and need none. */
    for (size_t i = 1; i < count && !order; i++)
        if (requests[i].module != requests[0].module)
            order = sort_by_module(requests, count);

    VEC_RESERVE(&batch->places, count);
    size_t place_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct request *request = &requests[order ? order[i].value : i];
        if (request->first_place.section)
            batch->places.items[place_count++] = request->first_place;
        if (place_count > 0 && (i + 1 == count || (order && order[i + 1].key != order[i].key))) {
            module_look_ahead(request->module, batch->places.items, place_count, &batch->scratch);
            place_count = 0;
        }
    }
    free(order);
}

/* GNU knows a variable only by its first byte, and only with a line. Other answers for a variable
 * must not hide the code that an object file has at the same address, in a later section. */
static bool is_conclusive(const struct answer *answer)
{
    if (answer->variable.is_variable)
        return answer->variable.offset == answer->place.offset && frames_have_line(&answer->frames);
    return answer->frames.count > 0;
}

static void answer_place(struct batch *batch, const struct request *request, struct place place)
{
    batch->answer.place = place;
    module_find(request->module, &batch->answer, &batch->scratch);
}

/* As in GNU, the first section that holds the address and has an answer wins. */
static void answer_request(struct batch *batch, const struct request *request)
{
    struct answer *answer = &batch->answer;
    if (!request->first_place.section) {
        answer->place = request->first_place;
        answer->reason = (struct reason){.kind = REASON_NO_SECTION};
        answer->variable = (struct variable_extent){0};
        answer->frames.count = 0;
        return;
    }
    struct place second_best = {0};
    for (struct place place = request->first_place; place.section;
         place = next_place(request, place)) {
        answer_place(batch, request, place);
        if (is_conclusive(answer))
            return;
        if (answer->frames.count > 0 && !second_best.section)
            second_best = place;
    }
    if (second_best.section && second_best.section != answer->place.section)
        answer_place(batch, request, second_best);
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

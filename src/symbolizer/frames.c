#include "symbolizer/frames.h"

#include "base/answer.h"
#include "base/arena.h"
#include "base/c_string.h"
#include "base/checksum.h"
#include "base/sort.h"
#include "base/vec.h"
#include "format/disassembly.h"
#include "modules/module_set.h"
#include "modules/query_address.h"
#include "symbolizer/request.h"

#include <stdint.h>
#include <string.h>

struct frame_run {
    struct passes *passes;
    struct judge *judge;
    const struct report_batch *batch;
    const reading_vec *readings;
    const struct client *client;
    address_vec shown; /* a hash of each answer that the current frame has had */
};

static void make_request(void *context, size_t index, struct request *request)
{
    const struct frame_run *run = context;
    const struct reading *reading = &run->readings->items[index];
    *request = (struct request){.section = NO_SECTION, .is_frame = true};
    request_set_module(run->passes->locator, request,
                       reading->problem ? (struct found_module){.problem = reading->problem}
                                        : judge_find_module(run->judge, reading->file));
    const struct log_frame *frame = &run->batch->frames[reading->frame];
    enum problem_code code = reading->problem ? reading->problem->code : PROBLEM_NO_FILE_NAMED;
    if (frame->is_named_by_table &&
        (code == PROBLEM_NO_FILE_FOR_KERNEL || code == PROBLEM_NO_FILE_FOR_MODULE))
        request_notes(run->passes->locator, request)->name = frame->symbol;
    if (!request->module)
        return;
    const struct layout *layout = module_layout(request->module);
    request->address =
        reading->position.offset + (reading->position.section != NO_SECTION
                                        ? layout->sections[reading->position.section].address
                                        : 0);
    request->has_address = true;
    request->section = reading->position.section;
    request->offset = reading->position.offset;
    request->is_by_address = reading->is_by_address;
    request->is_variable = reading->is_variable;
}

static uint64_t hash_name(const char *name)
{
    return name ? checksum_crc64(name, strlen(name)) : 0;
}

/* Two builds of the same source may have been made in different folders. */
static uint64_t hash_lines(const struct frames *frames, bool ignores_folders)
{
    uint64_t hash = 0;
    for (const struct frame *frame = frames->items; frame < frames->items + frames->count;
         frame++) {
        const char *file =
            frame->file && ignores_folders ? windows_base_name(frame->file) : frame->file;
        const uint64_t parts[] = {hash, hash_name(frame->function), hash_name(file), frame->line};
        hash = checksum_crc64(parts, sizeof parts);
    }
    return hash;
}

static bool is_new_answer(struct frame_run *run, const struct reading *reading,
                          const struct frames *frames)
{
    if (!reading->is_alternative)
        run->shown.count = 0;
    bool is_other_build = reading->doubt && reading->doubt->code == PROBLEM_TWO_BUILDS_FIT;
    uint64_t hashes[] = {hash_lines(frames, false), hash_lines(frames, true)};
    for (size_t i = is_other_build; i < run->shown.count; i += 2)
        if (run->shown.items[i] == hashes[is_other_build] || frames->count == 0)
            return false;
    VEC_PUSH(&run->shown) = hashes[0];
    VEC_PUSH(&run->shown) = hashes[1];
    return true;
}

/* An alternative reading is delivered only if its source lines differ from those already shown. */
static void deliver(void *context, size_t index, const struct result *result)
{
    struct frame_run *run = context;
    const struct reading *reading = &run->readings->items[index];
    bool has_others =
        reading->is_alternative || (index + 1 < run->readings->count && reading[1].is_alternative);
    if (has_others && !is_new_answer(run, reading, &result->answer.frames))
        return;
    struct result *own = &run->passes->answerer->result;
    own->is_alternative = reading->is_alternative;
    own->frame_doubt = reading->doubt;
    const struct code_dump *code = run->batch->frames[reading->frame].code;
    struct arena arena = {0};
    struct listing listing = code ? disassemble_round_fault(code, &arena) : (struct listing){0};
    own->listing = code ? &listing : NULL;
    if (!code || listing.count > 0)
        run->client->receive(run->client->context, reading->frame, own);
    own->listing = NULL;
    arena_free(&arena);
}

bool frames_run(struct passes *passes, struct judge *judge, const struct report_batch *batch,
                const reading_vec *readings, const struct client *client, struct error *error)
{
    struct frame_run run = {passes, judge, batch, readings, .client = client};
    struct client own = {
        .receive = deliver, .context = &run, .may_ask_again = client->may_ask_again};
    bool succeeded = passes_run(passes, readings->count, (struct request_maker){make_request, &run},
                                &own, error);
    VEC_FREE(&run.shown);
    return succeeded;
}

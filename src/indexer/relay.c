#include "indexer/relay.h"

#include "base/layout.h"
#include "base/memory.h"
#include "base/threads.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Each buffer gets a new thread, which takes far less time to start than the buffer does to
 * fill. */
enum { BUFFER_SIZE = 2 << 20 };

struct whole_frame {
    struct frame frame;
    struct function_details details;
};

/* An answer, without the outer frames that it has in common with the one before. */
struct change {
    struct section_offset position;
    struct reason reason;
    struct variable_extent variable;
    const char *comp_dir;
    uint16_t kept_count, new_count;
    bool is_row;
    struct whole_frame new_frames[]; /* innermost first */
};

struct buffer {
    size_t size;
    _Alignas(struct change) char changes[BUFFER_SIZE];
};

struct relay {
    bool has_second_processor;
    struct buffer *filling;
    struct helper helper;
    size_t depth;
    struct whole_frame stack[1 + CALLER_LIMIT]; /* of the last answer added, outermost first */

    struct buffer buffers[2];

    /* These belong to the second thread while it runs. */
    relay_visitor *visit;
    void *context;
    const struct buffer *draining;
    struct answer answer;
};

static size_t change_size(size_t frame_count)
{
    return sizeof(struct change) + frame_count * sizeof(struct whole_frame);
}

static void apply(const struct change *change, struct answer *answer)
{
    struct frames *frames = &answer->frames;
    size_t dropped = frames->count - change->kept_count;
    if (dropped != change->new_count) {
        memmove(&frames->items[change->new_count], &frames->items[dropped],
                change->kept_count * sizeof *frames->items);
        memmove(&frames->details[change->new_count], &frames->details[dropped],
                change->kept_count * sizeof *frames->details);
    }
    for (size_t i = 0; i < change->new_count; i++) {
        frames->items[i] = change->new_frames[i].frame;
        frames->details[i] = change->new_frames[i].details;
    }
    frames->count = (size_t)change->kept_count + change->new_count;
    frames->comp_dir = change->comp_dir;
    answer->position = change->position;
    answer->reason = change->reason;
    answer->variable = change->variable;
}

static void drain(void *context)
{
    struct relay *relay = context;
    const struct buffer *buffer = relay->draining;
    for (size_t offset = 0; offset < buffer->size;) {
        const struct change *change = (const struct change *)&buffer->changes[offset];
        apply(change, &relay->answer);
        relay->visit(relay->context, &relay->answer, change->is_row);
        offset += change_size(change->new_count);
    }
}

static void hand_over(struct relay *relay, bool is_last)
{
    helper_finish(&relay->helper);
    relay->draining = relay->filling;
    if (is_last || !helper_start(&relay->helper, HELPER_SPARE_PROCESSOR, drain, relay))
        drain(relay);
    relay->filling = relay->filling == &relay->buffers[0] ? &relay->buffers[1] : &relay->buffers[0];
    relay->filling->size = 0;
}

struct relay *relay_open(relay_visitor *visit, void *context)
{
    struct relay *relay = memory_zeroed(1, sizeof *relay);
    relay->has_second_processor = parallel_worker_count() > 1;
    relay->filling = relay->buffers;
    relay->visit = visit;
    relay->context = context;
    relay->answer.frames.selection = FRAMES_ALL;
    return relay;
}

static bool is_same_frame(const struct whole_frame *old, const struct frame *frame,
                          const struct function_details *details)
{
    return old->frame.line == frame->line && old->frame.column == frame->column &&
           old->frame.function == frame->function && old->frame.file == frame->file &&
           old->frame.discriminator == frame->discriminator &&
           old->frame.inlined == frame->inlined && old->details.start == details->start &&
           old->details.has_start == details->has_start &&
           old->details.source_name == details->source_name && old->details.file == details->file &&
           old->details.line == details->line;
}

void relay_add(struct relay *relay, const struct answer *answer, bool is_row)
{
    if (!relay->has_second_processor) {
        relay->visit(relay->context, answer, is_row);
        return;
    }
    const struct frames *frames = &answer->frames;
    size_t count = frames->count, kept = 0;
    while (kept < MIN(count, relay->depth) &&
           is_same_frame(&relay->stack[kept], &frames->items[count - 1 - kept],
                         &frames->details[count - 1 - kept]))
        kept++;
    if (relay->filling->size + change_size(count - kept) > BUFFER_SIZE)
        hand_over(relay, false);

    struct change *change = (struct change *)&relay->filling->changes[relay->filling->size];
    *change = (struct change){answer->position,
                              answer->reason,
                              answer->variable,
                              frames->comp_dir,
                              (uint16_t)kept,
                              (uint16_t)(count - kept),
                              is_row};
    for (size_t i = 0; i < count - kept; i++)
        change->new_frames[i] = relay->stack[count - 1 - i] =
            (struct whole_frame){frames->items[i], frames->details[i]};
    relay->filling->size += change_size(count - kept);
    relay->depth = count;
}

void relay_close(struct relay *relay)
{
    hand_over(relay, true);
    free(relay);
}

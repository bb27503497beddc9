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

/* An answer, with only as many frames as it has. Their details follow them. */
struct packet {
    struct section_offset position;
    struct reason reason;
    struct variable_extent variable;
    const char *comp_dir;
    uint16_t frame_count;
    bool is_row;
    struct frame frames[];
};

struct buffer {
    size_t size;
    _Alignas(struct packet) char packets[BUFFER_SIZE];
};

struct relay {
    bool has_second_processor;
    struct buffer *filling;
    struct helper helper;
    struct buffer buffers[2];

    /* These belong to the second thread while it runs. */
    relay_visitor *visit;
    void *context;
    const struct buffer *draining;
    struct answer answer;
};

static size_t packet_size(size_t frame_count)
{
    size_t frame_size = sizeof(struct frame) + sizeof(struct function_details);
    return roundup(sizeof(struct packet) + frame_count * frame_size, _Alignof(struct packet));
}

static void unpack(const struct packet *packet, struct answer *answer)
{
    struct frames *frames = &answer->frames;
    size_t count = frames->count = packet->frame_count;
    memcpy(frames->items, packet->frames, count * sizeof *frames->items);
    memcpy(frames->details, packet->frames + count, count * sizeof *frames->details);
    frames->comp_dir = packet->comp_dir;
    answer->position = packet->position;
    answer->reason = packet->reason;
    answer->variable = packet->variable;
}

static void drain(void *context)
{
    struct relay *relay = context;
    const struct buffer *buffer = relay->draining;
    for (size_t offset = 0; offset < buffer->size;) {
        const struct packet *packet = (const struct packet *)&buffer->packets[offset];
        unpack(packet, &relay->answer);
        relay->visit(relay->context, &relay->answer, packet->is_row);
        offset += packet_size(packet->frame_count);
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

void relay_add(struct relay *relay, const struct answer *answer, bool is_row)
{
    if (!relay->has_second_processor) {
        relay->visit(relay->context, answer, is_row);
        return;
    }
    const struct frames *frames = &answer->frames;
    size_t count = frames->count;
    if (relay->filling->size + packet_size(count) > BUFFER_SIZE)
        hand_over(relay, false);

    struct packet *packet = (struct packet *)&relay->filling->packets[relay->filling->size];
    *packet = (struct packet){answer->position, answer->reason,  answer->variable,
                              frames->comp_dir, (uint16_t)count, is_row};
    memcpy(packet->frames, frames->items, count * sizeof *frames->items);
    memcpy(packet->frames + count, frames->details, count * sizeof *frames->details);
    relay->filling->size += packet_size(count);
}

void relay_close(struct relay *relay)
{
    hand_over(relay, true);
    free(relay);
}

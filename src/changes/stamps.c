#include "changes/stamps.h"

#include "base/clock.h"
#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MANY_CHECKS = 256 };

void stamps_init(struct stamps *stamps, struct pacer *pacer)
{
    *stamps = (struct stamps){pacer, URGENCY_USUAL, .pace.checked_at = clock_nanoseconds(),
                              .lock = PTHREAD_MUTEX_INITIALIZER};
}

void stamps_clear(struct stamps *stamps)
{
    for (size_t i = 0; i < stamps->items.count; i++)
        if (!stamps->items.items[i].probe)
            free(stamps->items.items[i].context);
    VEC_FREE(&stamps->items);
    VEC_FREE(&stamps->text);
    VEC_FREE(&stamps->in_use);
    hash_index_free(&stamps->known);
    *stamps = (struct stamps){stamps->pacer, URGENCY_USUAL, .pace = stamps->pace,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
}

size_t stamps_memory(const struct stamps *stamps)
{
    return stamps->items.capacity * sizeof(struct stamp) + stamps->text.capacity +
           stamps->known.capacity * sizeof(struct hash_slot);
}

static uint32_t append(struct stamps *stamps, struct stamp stamp, const char *subject)
{
    stamp.subject = (uint32_t)stamps->text.count;
    bytes_put_string(&stamps->text, subject);
    VEC_PUSH(&stamps->items) = stamp;
    return (uint32_t)stamps->items.count;
}

struct sought_stamp {
    const struct stamps *stamps;
    const struct stamp *stamp;
    const char *subject;
};

static bool is_same_stamp(const void *context, uint32_t number)
{
    const struct sought_stamp *sought = context;
    const struct stamp *stamp = &sought->stamps->items.items[number - 1];
    return stamp->probe == sought->stamp->probe && stamp->context == sought->stamp->context &&
           strcmp(stamps_text(sought->stamps, stamp->subject), sought->subject) == 0;
}

static void add_once(struct stamps *stamps, struct stamp stamp, const char *subject, bool has_value)
{
    if (!stamps)
        return;
    pthread_mutex_lock(&stamps->lock);
    uint32_t fresh = (uint32_t)stamps->items.count + 1;
    if (hash_index_intern(&stamps->known, subject, strlen(subject), is_same_stamp,
                          &(struct sought_stamp){stamps, &stamp, subject}, fresh) == fresh) {
        if (!has_value)
            stamp.value = stamp.probe->read(&(struct probing){&stamp, subject, stamps->urgency});
        append(stamps, stamp, subject);
    }
    pthread_mutex_unlock(&stamps->lock);
}

void stamps_put(struct stamps *stamps, struct stamp stamp, const char *subject)
{
    add_once(stamps, stamp, subject, true);
}

void stamps_add(struct stamps *stamps, const struct probe *probe, void *context,
                const char *subject)
{
    add_once(stamps, (struct stamp){probe, .context = context}, subject, false);
}

static uint32_t add_open(struct stamps *stamps, const char *path, struct open_file file,
                         bool is_split)
{
    struct open_file *kept = memory_zeroed(1, sizeof *kept);
    *kept = file;
    pthread_mutex_lock(&stamps->lock);
    uint32_t number = append(stamps, (struct stamp){.context = kept, .is_split = is_split}, path);
    if (is_split)
        stamps->split_count++;
    else
        VEC_PUSH(&stamps->in_use) = number;
    pthread_mutex_unlock(&stamps->lock);
    return number;
}

void stamps_add_open(struct stamps *stamps, const char *path, const struct image *image,
                     const struct layout *layout)
{
    add_open(stamps, path, open_file_make(image, layout), false);
}

uint32_t stamps_add_split(struct stamps *stamps, const struct object *object)
{
    return add_open(stamps, object->path, open_file_make(&object->image, &object->layout), true);
}

void stamps_note_use(struct stamps *stamps, uint32_t number)
{
    assert(number >= 1 && number <= stamps->items.count);
    struct stamp *stamp = &stamps->items.items[number - 1];
    if (!stamp->is_in_use)
        VEC_PUSH(&stamps->in_use) = number;
    stamp->is_in_use = stamps->uses_split_file = true;
}

void stamps_take_checksums(struct stamps *stamps)
{
    while (stamps->summed_count < stamps->items.count) {
        const struct stamp *stamp = &stamps->items.items[stamps->summed_count++];
        if (!stamp->probe)
            open_file_take_checksum(stamp->context, stamps_text(stamps, stamp->subject));
    }
}

static void check_stamp(struct stamps *stamps, struct stamp *stamp, enum urgency urgency)
{
    const char *subject = stamps_text(stamps, stamp->subject);
    enum file_change change = FILE_UNCHANGED;
    if (!stamp->probe)
        change = open_file_check(stamp->context, subject);
    else if (stamps->change == FILE_UNCHANGED &&
             (urgency >= URGENCY_MISS || !stamp->probe->is_for_misses) &&
             stamp->probe->read(&(struct probing){stamp, subject, urgency}) != stamp->value)
        change = FILE_REPLACED;
    if (change > stamps->change) {
        stamps->change = change;
        stamps->changed = stamp->subject;
    }
}

enum file_change stamps_check_open(struct stamps *stamps)
{
    bool is_hurried = stamps->may_check_seldom && ++stamps->check_count >= MANY_CHECKS;
    size_t kept = 0;
    for (size_t i = 0; i < stamps->in_use.count; i++) {
        uint32_t number = stamps->in_use.items[i];
        struct stamp *stamp = &stamps->items.items[number - 1];
        if (stamp->is_split || !is_hurried || open_file_has_new_head(stamp->context))
            check_stamp(stamps, stamp, URGENCY_NOW);
        if (stamp->is_split)
            stamp->is_in_use = false;
        else
            stamps->in_use.items[kept++] = number;
    }
    stamps->in_use.count = kept;
    stamps->uses_split_file = false;
    return stamps->change;
}

enum file_change stamps_check(struct stamps *stamps, enum urgency urgency)
{
    if (!pacer_is_due(stamps->pacer, &stamps->pace, urgency))
        return stamps_check_open(stamps);
    uint64_t start = pacer_begin_check(stamps->pacer);
    for (size_t i = 0; i < stamps->items.count; i++)
        check_stamp(stamps, &stamps->items.items[i], urgency);
    pacer_end_check(stamps->pacer, &stamps->pace, start, stamps->change != FILE_UNCHANGED);
    return stamps->change;
}

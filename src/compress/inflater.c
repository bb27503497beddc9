#include "compress/inflater.h"

#include "base/memory.h"
#include "base/threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    CHUNK_SIZE = 512 << 10,
    /* Below this, a thread costs about what it saves. */
    BACKGROUND_THRESHOLD = 1 << 20,
    /* A smaller section is not worth a mapping of its own. */
    MAPPING_THRESHOLD = 128 << 10,
};

struct inflater {
    struct blob blob;
    struct compressed_section section;
    struct decoder *decoder; /* It is large, so it exists only from the first chunk to the last. */

    pthread_mutex_t lock;
    pthread_cond_t chunk_done;
    bool busy; /* some thread is using the decoder */
    bool stopped;
    bool is_damaged;

    pthread_t background;
    bool has_background;
};

/* A damaged chunk is never published, so what readers see does not depend on timing. */
static bool inflate_chunk(struct inflater *inflater)
{
    struct blob *blob = &inflater->blob;
    size_t ready = atomic_load(&blob->ready);
    size_t size = MIN(blob->size - ready, CHUNK_SIZE);
    if (ready == 0)
        inflater->decoder = decoder_open(inflater->section.input);

    if (decoder_read(inflater->decoder, (uint8_t *)blob->data + ready, size) != size ||
        (ready + size == blob->size && !decoder_finish(inflater->decoder)))
        return false;
    atomic_store(&blob->ready, ready + size);
    /* Release the input behind us. A fault can map a whole huge page around it, which brings back
     * pages that were just released, so this reaches back further than the last chunk. */
    size_t consumed = decoder_consumed(inflater->decoder);
    size_t behind = MIN(consumed, 2 * (size_t)HUGE_PAGE_SIZE);
    if (consumed > CHUNK_SIZE)
        image_evict(inflater->section.image, inflater->section.input.data + consumed - behind,
                    behind);
    if (ready + size == blob->size) {
        decoder_close(inflater->decoder);
        inflater->decoder = NULL;
    }
    return true;
}

/* Whoever needs bytes inflates them, unless another thread is already at it. */
static size_t inflate_until(struct inflater *inflater, size_t wanted)
{
    pthread_mutex_lock(&inflater->lock);
    while (!inflater->stopped && atomic_load(&inflater->blob.ready) < wanted) {
        if (inflater->busy) {
            pthread_cond_wait(&inflater->chunk_done, &inflater->lock);
            continue;
        }
        inflater->busy = true;
        pthread_mutex_unlock(&inflater->lock);
        bool intact = inflate_chunk(inflater);
        pthread_mutex_lock(&inflater->lock);
        inflater->busy = false;
        inflater->is_damaged |= !intact;
        inflater->stopped |= !intact;
        pthread_cond_broadcast(&inflater->chunk_done);
    }
    pthread_mutex_unlock(&inflater->lock);
    return atomic_load(&inflater->blob.ready);
}

static void report_damage(struct inflater *inflater)
{
    damage_report(inflater->section.damage, inflater->section.name,
                  atomic_load(&inflater->blob.ready), "bad compressed data");
}

static size_t fill(struct blob *blob, size_t wanted)
{
    struct inflater *inflater = (struct inflater *)blob;
    size_t ready = inflate_until(inflater, wanted);
    if (ready < wanted)
        report_damage(inflater);
    return ready;
}

static void *run_in_background(void *argument)
{
    struct inflater *inflater = argument;
    inflate_until(inflater, inflater->blob.size);
    return NULL;
}

/* Returns what is wrong with the declared size, or NULL. */
static const char *check_size(const struct compressed_section *section)
{
    uint64_t size = section->declared_size;
    if (size > INFLATED_SECTION_LIMIT)
        return "the declared size is over the limit of 16 GiB";
    if (size > PTRDIFF_MAX)
        return "the declared size is too large for a 32-bit host";
    if (size > compressed_plausible_size(section->input) &&
        compressed_measure(section->input, size) != size)
        return "the compressed data does not have its declared size";
    return NULL;
}

struct blob *inflater_open(const struct compressed_section *section)
{
    const char *problem = check_size(section);
    if (problem) {
        damage_report(section->damage, section->name, 0, problem);
        return NULL;
    }

    size_t size = (size_t)section->declared_size;
    struct inflater *inflater = memory_zeroed(1, sizeof *inflater);
    void *data = size < MAPPING_THRESHOLD ? memory_resize(NULL, size, 1) : pages_reserve(size);
    inflater->blob = (struct blob){.data = data, .size = size, .fill = fill};
    inflater->section = *section;
    pthread_mutex_init(&inflater->lock, NULL);
    pthread_cond_init(&inflater->chunk_done, NULL);
    if (size >= BACKGROUND_THRESHOLD)
        inflater->has_background = thread_start(&inflater->background, run_in_background, inflater);
    return &inflater->blob;
}

void inflater_close(struct blob *blob)
{
    struct inflater *inflater = (struct inflater *)blob;
    pthread_mutex_lock(&inflater->lock);
    inflater->stopped = true;
    pthread_mutex_unlock(&inflater->lock);
    if (inflater->has_background)
        pthread_join(inflater->background, NULL);
    /* No reader got this far, but a bad checksum puts the bytes that were read in doubt too. */
    if (inflater->is_damaged)
        report_damage(inflater);

    pthread_cond_destroy(&inflater->chunk_done);
    pthread_mutex_destroy(&inflater->lock);
    if (inflater->decoder)
        decoder_close(inflater->decoder);
    if (blob->size < MAPPING_THRESHOLD)
        free((void *)blob->data);
    else
        pages_release((void *)blob->data, blob->size);
    free(inflater);
}

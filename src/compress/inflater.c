#include "compress/inflater.h"

#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"
#include "base/vec.h"
#include "compress/deflate.h"
#include "compress/zlib_pieces.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A smaller section is not worth a mapping of its own. */
    MAPPING_THRESHOLD = 128 << 10,
    /* Less output than this is not worth starting threads to decode. */
    LEAST_SIZE_FOR_THREADS = 1 << 20,
    /* Splitting a stream wastes about as much time as this much input takes. */
    LEAST_PIECE_SIZE = 2 << 20,
    /* A checkpoint takes 85 KiB, and going from one to the next about 4 ms. */
    CHECKPOINT_INTERVAL = 2 << 20,
    LEAST_SPARSE_SIZE = 4 * CHECKPOINT_INTERVAL,
    /* A caller that has needed this many spans one by one will probably need them all. */
    LAZY_SPAN_LIMIT = 48,
};

struct inflater {
    struct blob blob;
    struct compressed_section section;
    struct once prepared;
    bool is_damaged;

    /* Only a sparse blob has these. A span runs from one checkpoint to the next. */
    checkpoint_vec checkpoints;
    struct once *spans;
    atomic_size_t spans_made;
};

static uint8_t *output_of(struct inflater *inflater)
{
    return (uint8_t *)inflater->blob.data;
}

/* Inflates the whole section on one thread, in any codec. This decides whether a section is
 * damaged, as zlib_streams_inflate can fail on valid data. */
static bool decode(struct inflater *inflater)
{
    struct compressed input = inflater->section.input;
    struct decoder *decoder = decoder_open(input);
    size_t size = inflater->blob.size;
    bool is_sound =
        decoder_read(decoder, output_of(inflater), size) == size && decoder_finish(decoder);
    decoder_close(decoder);
    if (input.size > MAPPING_THRESHOLD)
        image_evict(inflater->section.image, input.data, input.size);
    return is_sound;
}

struct preparation {
    VEC(struct inflater *) inflaters;
    VEC(struct zlib_stream) streams; /* one for each inflater; empty for a codec other than zlib */
};

static void finish_preparing(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct preparation *job = context;
    struct inflater *inflater = job->inflaters.items[index];
    const struct zlib_stream *stream = &job->streams.items[index];
    inflater->is_damaged = !stream->is_verified && !decode(inflater);
    inflater->checkpoints = stream->checkpoints;
    if (inflater->checkpoints.count > 0)
        inflater->spans = memory_zeroed(inflater->checkpoints.count, sizeof *inflater->spans);
    else if (!inflater->is_damaged)
        atomic_store(&inflater->blob.ready, inflater->blob.size);
    once_end(&inflater->prepared);
}

static bool fill(struct blob *blob, size_t start, size_t end);

void inflaters_prepare(const struct wanted_blob *blobs, size_t count)
{
    struct preparation job = {0};
    for (size_t i = 0; i < count; i++) {
        struct inflater *inflater = (struct inflater *)blobs[i].blob;
        if (blobs[i].blob->fill != fill || !once_begin(&inflater->prepared))
            continue;
        struct compressed input = inflater->section.input;
        bool is_sparse = blobs[i].is_sparse && inflater->blob.size >= LEAST_SPARSE_SIZE;
        VEC_PUSH(&job.inflaters) = inflater;
        VEC_PUSH(&job.streams) = (struct zlib_stream){
            input.data, input.codec == CODEC_ZLIB ? input.size : 0, inflater->section.image,
            inflater->blob.size, .output = is_sparse ? NULL : output_of(inflater)};
    }
    if (job.streams.count == 0)
        return;
    zlib_streams_inflate(
        job.streams.items, job.streams.count,
        (struct zlib_tuning){parallel_worker_count(), LEAST_PIECE_SIZE, CHECKPOINT_INTERVAL});
    uint64_t left_to_decode = 0;
    for (size_t i = 0; i < job.streams.count; i++)
        left_to_decode += job.streams.items[i].is_verified ? 0 : job.streams.items[i].size;
    parallel_for(job.streams.count, left_to_decode >= LEAST_SIZE_FOR_THREADS, finish_preparing,
                 &job);
    VEC_FREE(&job.inflaters);
    VEC_FREE(&job.streams);
}

struct span_job {
    struct inflater *inflater;
    size_t first;
};

static void make_span(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct span_job *job = context;
    struct inflater *inflater = job->inflater;
    size_t span = job->first + index, count = inflater->checkpoints.count;
    if (!once_begin(&inflater->spans[span]))
        return;
    struct checkpoint *checkpoint = &inflater->checkpoints.items[span];
    uint64_t end = span + 1 < count ? checkpoint[1].offset : inflater->blob.size;
    struct compressed input = inflater->section.input;
    size_t start = deflate_consumed(checkpoint->reader);
    deflate_read(checkpoint->reader, output_of(inflater) + checkpoint->offset,
                 (size_t)(end - checkpoint->offset), input.size);
    image_evict(inflater->section.image, input.data + start,
                MAX(deflate_consumed(checkpoint->reader), start) - start);
    deflate_close(checkpoint->reader);
    checkpoint->reader = NULL;
    if (atomic_fetch_add(&inflater->spans_made, 1) + 1 == count)
        atomic_store(&inflater->blob.ready, inflater->blob.size);
    once_end(&inflater->spans[span]);
}

static size_t span_at(const struct inflater *inflater, size_t offset)
{
    return count_records_up_to(inflater->checkpoints.items, inflater->checkpoints.count,
                               sizeof(struct checkpoint), offset) -
           1;
}

static bool fill(struct blob *blob, size_t start, size_t end)
{
    struct inflater *inflater = (struct inflater *)blob;
    inflaters_prepare(&(struct wanted_blob){.blob = blob}, 1);
    if (inflater->is_damaged) {
        damage_report(inflater->section.damage, inflater->section.name, 0, "bad compressed data");
        return false;
    }
    if (!inflater->spans || start == end)
        return true;
    if (atomic_load(&inflater->spans_made) >= LAZY_SPAN_LIMIT) {
        start = 0;
        end = blob->size;
    }
    size_t first = span_at(inflater, start);
    size_t count = span_at(inflater, end - 1) + 1 - first;
    parallel_for(count, count > 2, make_span, &(struct span_job){inflater, first});
    return true;
}

/* Returns what is wrong with the declared size, or NULL. */
static const char *check_size(const struct compressed_section *section)
{
    uint64_t size = section->declared_size;
    if (size > INFLATED_SECTION_LIMIT)
        return "the declared size is over the limit of 16 GiB";
    if (size > PTRDIFF_MAX)
        return "the declared size is too large for a 32-bit host";
    if (size > *section->bytes_left)
        return "it inflates too far for a file that only the input names";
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
    void *data = size < MAPPING_THRESHOLD ? malloc(MAX(size, 1)) : pages_try_reserve(size);
    if (!data && *section->bytes_left == UINT64_MAX)
        memory_exhausted();
    if (!data) {
        damage_report(section->damage, section->name, 0, "there is no memory to inflate it");
        return NULL;
    }
    if (*section->bytes_left != UINT64_MAX)
        *section->bytes_left -= size;
    struct inflater *inflater = memory_zeroed(1, sizeof *inflater);
    inflater->blob = (struct blob){.data = data, .size = size, .fill = fill};
    inflater->section = *section;
    return &inflater->blob;
}

void inflater_close(struct blob *blob)
{
    struct inflater *inflater = (struct inflater *)blob;
    for (size_t i = 0; i < inflater->checkpoints.count; i++)
        deflate_close(inflater->checkpoints.items[i].reader);
    VEC_FREE(&inflater->checkpoints);
    free(inflater->spans);
    if (blob->size < MAPPING_THRESHOLD)
        free((void *)blob->data);
    else
        pages_release((void *)blob->data, blob->size);
    free(inflater);
}

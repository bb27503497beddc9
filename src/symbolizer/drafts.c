#include "symbolizer/drafts.h"

#include "base/layout.h"
#include "base/memory.h"
#include "base/threads.h"
#include "modules/module.h"
#include "source/resolver.h"
#include "symbolizer/client.h"
#include "symbolizer/request.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    LEAST_BATCH = 2048,
    CHUNK_LENGTH = 128,
    CHUNK_TEXT_SIZE = 512 << 10, /* What does not fit becomes a hole. */
    CHUNKS_PER_WORKER = 4,
};

struct chunk {
    size_t hole_count, text_size;
    struct hole {
        size_t request, offset;
    } holes[CHUNK_LENGTH];
    struct result result; /* the latest */
    char text[CHUNK_TEXT_SIZE];
};

struct job {
    struct answerer *answerer;
    const struct client *client;
    struct request_batch batch;
    /* The workers' own copies: answering a hole can make the module change over from a damaged
     * cache entry to the binary, which replaces its resolver and sections. */
    struct resolver *resolver;
    const struct section *sections;
    struct chunk *chunks;
    size_t window;
};

static bool recall(const struct job *job, const struct request *request, struct result *result,
                   size_t worker)
{
    if (request->section == NO_SECTION || request->is_variable || request->is_frame)
        return false;
    result_start(result, request);
    result->answer.position =
        (struct section_offset){&job->sections[request->section], request->offset};
    result->file_address = position_address(result->answer.position);
    return resolver_recall(job->resolver, &result->answer, request->ticket, worker) &&
           (result->answer.reason.kind != REASON_LINE_ZERO ||
            !job->answerer->options->skips_line_zero) &&
           (!job->answerer->options->demangles ||
            result_demangle(result, request->module->demangled, worker));
}

static void draft_chunk(void *context, size_t index, size_t worker)
{
    const struct job *job = context;
    struct chunk *chunk = &job->chunks[index % job->window];
    chunk->hole_count = chunk->text_size = 0;
    chunk->result.answer.frames.selection = job->answerer->options->selection;
    for (size_t i = index * CHUNK_LENGTH; i < MIN((index + 1) * CHUNK_LENGTH, job->batch.count);
         i++) {
        size_t size = 0;
        if (recall(job, &job->batch.requests[i], &chunk->result, worker))
            size = job->client->draft(job->client->context, job->batch.first + i, &chunk->result,
                                      chunk->text + chunk->text_size,
                                      CHUNK_TEXT_SIZE - chunk->text_size);
        if (size == 0)
            chunk->holes[chunk->hole_count++] = (struct hole){i, chunk->text_size};
        chunk->text_size += size;
    }
}

static void publish_chunk(void *context, size_t index, size_t worker)
{
    (void)worker;
    const struct job *job = context;
    const struct client *client = job->client;
    const struct chunk *chunk = &job->chunks[index % job->window];
    size_t done = 0;
    for (const struct hole *hole = chunk->holes; hole < chunk->holes + chunk->hole_count; hole++) {
        client->publish(client->context, chunk->text + done, hole->offset - done);
        done = hole->offset;
        answerer_answer(job->answerer, &job->batch.requests[hole->request]);
        client->receive(client->context, job->batch.first + hole->request, &job->answerer->result);
    }
    client->publish(client->context, chunk->text + done, chunk->text_size - done);
}

bool drafts_run(struct answerer *answerer, struct request_batch batch, const struct client *client)
{
    size_t count = batch.count;
    struct module *module = batch.module;
    if (count < LEAST_BATCH || !client->draft ||
        answerer->options->settings.gives_source_checksums || !module->resolver ||
        !resolver_can_recall(module->resolver))
        return false;
    size_t workers = parallel_worker_count(), window = CHUNKS_PER_WORKER * workers;
    struct chunk *chunks = workers > 1 ? pages_try_reserve(window * sizeof *chunks) : NULL;
    if (!chunks)
        return false;
    /* Most of each chunk is never used. */
    pages_advise(chunks, window * sizeof *chunks, MADV_NOHUGEPAGE);
    parallel_in_order(howmany(count, CHUNK_LENGTH), window, draft_chunk, publish_chunk,
                      &(struct job){answerer, client, batch, module->resolver,
                                    module_layout(module)->sections, chunks, window});
    pages_release(chunks, window * sizeof *chunks);
    return true;
}

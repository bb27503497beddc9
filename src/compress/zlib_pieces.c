#include "compress/zlib_pieces.h"

#include "base/checksum.h"
#include "base/cursor.h"
#include "base/memory.h"
#include "base/sort.h"
#include "base/threads.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    HEADER_SIZE = 2,

    STEP_SIZE = 512 << 10,    /* The checksum reads it while it is in the processor's cache. */
    PROBE_SIZE = 64 << 10,    /* A wrong guess at a block fails long before this much output. */
    SEARCH_LIMIT = 1 << 20,   /* of input, for a block */
    OVERLAP_LIMIT = 64 << 20, /* of output, for the two windows to be forgotten */
    MOVE_SIZE = 2 * HUGE_PAGE_SIZE,
};

enum piece_state { PIECE_SEEKING, PIECE_JOINED, PIECE_GIVEN_UP };

/* One worker's share of a stream. The job's lock guards the first members. */
struct piece {
    struct zlib_stream *stream;
    struct piece *next;
    enum piece_state state;
    bool is_running;
    size_t start; /* in the input; once it has joined, the byte after its first block's first bit */
    size_t reserved; /* how far its worker may have read */
    size_t overlap;  /* how much output from that block on is still the piece before's */

    struct deflate_reader *reader;
    bool has_failed;
    uint8_t *output; /* the stream's for the first piece, and else its own; or NULL */
    size_t room, size, offset;
    uint32_t adler;
    checkpoint_vec checkpoints;
};

struct job {
    struct zlib_tuning tuning;
    pthread_mutex_t lock;
    pthread_cond_t state_changed;
    VEC(struct piece *) pieces; /* The first one of each stream comes first, by descending size. */
    size_t stream_count, started_count;
    size_t given_up_count;
};

/* The rest of the piece's input, as far as is known. */
static size_t end_of(const struct piece *piece)
{
    const struct piece *next = piece->next;
    while (next && next->state == PIECE_GIVEN_UP)
        next = next->next;
    return next ? next->start : piece->stream->input_size;
}

static struct piece *add_piece(struct job *job, struct zlib_stream *stream, size_t start)
{
    struct piece *piece = VEC_PUSH(&job->pieces) = memory_zeroed(1, sizeof *piece);
    *piece =
        (struct piece){stream, .is_running = true, .start = start, .reserved = start, .adler = 1};
    return piece;
}

/* Returns NULL if no work is left that is worth sharing. Some data can never be split. */
static struct piece *take_piece(struct job *job)
{
    if (job->started_count < job->stream_count)
        return job->pieces.items[job->started_count++];
    struct piece *busiest = NULL;
    size_t most_left = 2 * job->tuning.least_piece_size;
    for (size_t i = 0; i < job->pieces.count; i++) {
        struct piece *piece = job->pieces.items[i];
        if (piece->is_running && end_of(piece) >= piece->reserved + most_left) {
            busiest = piece;
            most_left = end_of(piece) - piece->reserved;
        }
    }
    if (!busiest || job->given_up_count >= 2 * job->tuning.worker_count)
        return NULL;
    struct piece *piece = add_piece(job, busiest->stream, busiest->reserved + most_left / 2);
    piece->next = busiest->next;
    return busiest->next = piece;
}

/* A fault can map a whole huge page around it, which brings back pages that were just released, so
 * this reaches back further than the last step. */
static void release_input(const struct piece *piece)
{
    size_t consumed = deflate_consumed(piece->reader);
    size_t behind = MIN(consumed, 2 * (size_t)HUGE_PAGE_SIZE);
    if (consumed > STEP_SIZE)
        image_evict(piece->stream->image, piece->stream->input + consumed - behind, behind);
}

/* Returns how many of the last bytes are equal. */
static size_t count_agreeing(const uint8_t *first, const uint8_t *second, size_t size)
{
    size_t left = size;
    while (left > 0 && first[left - 1] == second[left - 1])
        left--;
    return size - left;
}

/* Leaves the reader where its output has become exact. It must not take the byte `end`. */
static bool forget_window(struct piece *piece, uint64_t bit, size_t end, uint8_t *buffer)
{
    struct deflate_reader *twin =
        deflate_open(piece->stream->input, bit, memset(buffer, UINT8_MAX, DEFLATE_WINDOW_SIZE));
    bool is_exact = false;
    for (piece->overlap = PROBE_SIZE; piece->overlap < OVERLAP_LIMIT;
         piece->overlap += PROBE_SIZE) {
        uint8_t *own = buffer + PROBE_SIZE;
        if (deflate_read(twin, buffer, PROBE_SIZE, end) < PROBE_SIZE)
            break;
        is_exact = count_agreeing(buffer, own, PROBE_SIZE) >= DEFLATE_WINDOW_SIZE;
        if (is_exact || deflate_read(piece->reader, own, PROBE_SIZE, end) < PROBE_SIZE)
            break;
    }
    deflate_close(twin);
    return is_exact;
}

/* Returns the bit of the block that the piece starts from, or 0 if it finds no start before `end`.
 */
static uint64_t find_start(struct piece *piece, size_t start, size_t end, uint8_t *buffer)
{
    static const uint8_t zeros[DEFLATE_WINDOW_SIZE];
    const uint8_t *input = piece->stream->input;
    size_t search_end = MIN(start + SEARCH_LIMIT, end);
    for (uint64_t bit = (uint64_t)start * CHAR_BIT;
         (bit = deflate_guess_block(input, bit, search_end)) / CHAR_BIT < search_end; bit++) {
        deflate_close(piece->reader);
        piece->reader = deflate_open(input, bit, zeros);
        if (deflate_read(piece->reader, buffer + PROBE_SIZE, PROBE_SIZE, end) == PROBE_SIZE)
            return forget_window(piece, bit, end, buffer) ? bit : 0;
    }
    return 0;
}

/* Its size is not known beforehand. Failure is no disaster, as one worker alone needs no such room.
 */
static bool make_room(struct piece *piece)
{
    if (piece->room - piece->size >= STEP_SIZE || piece->output == piece->stream->output)
        return true;
    size_t room = roundup(piece->room + piece->room / 2 + STEP_SIZE, MOVE_SIZE);
    void *pages = piece->size > piece->stream->size
                      ? MAP_FAILED
                      : mremap(piece->output, piece->room, room, MREMAP_MAYMOVE);
    if (pages == MAP_FAILED)
        return false;
    piece->output = pages;
    piece->room = room;
    return true;
}

static bool reserve_output(struct piece *piece, size_t input_size)
{
    const struct zlib_stream *stream = piece->stream;
    double share = (double)input_size / (double)stream->input_size;
    size_t room = roundup((size_t)(1.125 * share * (double)stream->size) + STEP_SIZE, MOVE_SIZE);
    piece->output = pages_try_reserve(room);
    piece->room = piece->output ? room : 0;
    return piece->output != NULL;
}

/* The lock is held before and after. */
static bool join_stream(struct job *job, struct piece *piece, uint8_t *buffer)
{
    size_t start = piece->start, end = end_of(piece);
    pthread_mutex_unlock(&job->lock);
    uint64_t bit = find_start(piece, start, end, buffer);
    bool has_joined = bit != 0 && (!piece->stream->output || reserve_output(piece, end - start));
    pthread_mutex_lock(&job->lock);
    /* Its own second half may have been taken meanwhile. */
    has_joined = has_joined && deflate_consumed(piece->reader) <= end_of(piece);
    piece->state = has_joined ? PIECE_JOINED : PIECE_GIVEN_UP;
    piece->start = has_joined ? (size_t)howmany(bit, CHAR_BIT) : start;
    job->given_up_count += !has_joined;
    pthread_cond_broadcast(&job->state_changed);
    return has_joined;
}

/* Inflates up to `wanted` bytes, and no more than a step. Returns false if it stopped short. */
static bool run_step(const struct job *job, struct piece *piece, size_t wanted, size_t input_end,
                     uint8_t *buffer)
{
    piece->has_failed |= !make_room(piece) || piece->size > piece->stream->size;
    if (piece->has_failed)
        return false;
    checkpoint_vec *checkpoints = &piece->checkpoints;
    if (!piece->output && (checkpoints->count == 0 || piece->size - VEC_LAST(checkpoints).offset >=
                                                          job->tuning.checkpoint_interval))
        VEC_PUSH(checkpoints) = (struct checkpoint){piece->size, deflate_copy(piece->reader)};

    /* The stream's own output has no room for a surplus, which we must still notice. */
    bool is_kept = piece->output && piece->size < piece->room;
    uint8_t *output = is_kept ? piece->output + piece->size : buffer;
    wanted = MIN(MIN(wanted, STEP_SIZE), is_kept ? piece->room - piece->size : STEP_SIZE);
    size_t size = deflate_read(piece->reader, output, wanted, input_end);
    piece->adler = checksum_adler32(piece->adler, output, size);
    piece->size += size;
    release_input(piece);
    return size == wanted;
}

/* Runs up to the first block of the next piece that has joined, and returns that piece, or NULL at
 * the end of the data. The lock is held before and after. */
static struct piece *run_up_to_next(struct job *job, struct piece *piece, uint8_t *buffer)
{
    for (;;) {
        size_t end = end_of(piece);
        size_t limit = piece->reserved =
            MIN(end, deflate_consumed(piece->reader) + job->tuning.least_piece_size);
        pthread_mutex_unlock(&job->lock);
        bool goes_on = run_step(job, piece, STEP_SIZE, limit, buffer);
        pthread_mutex_lock(&job->lock);
        if (piece->has_failed || deflate_status(piece->reader) != STREAM_GOES_ON)
            return NULL;
        if (goes_on || limit < end)
            continue;
        while (piece->next && piece->next->state != PIECE_JOINED) {
            if (piece->next->state == PIECE_SEEKING)
                pthread_cond_wait(&job->state_changed, &job->lock);
            else
                piece->next = piece->next->next;
        }
        if (end_of(piece) == end)
            return piece->next;
    }
}

static void run_piece(struct job *job, struct piece *piece, uint8_t *buffer)
{
    const struct piece *next = run_up_to_next(job, piece, buffer);
    piece->is_running = false;
    pthread_mutex_unlock(&job->lock);
    size_t size = piece->size + (next ? next->overlap : 0);
    while (piece->size < size &&
           run_step(job, piece, size - piece->size, piece->stream->input_size, buffer))
        continue;
    piece->has_failed |= next ? piece->size != size : deflate_status(piece->reader) != STREAM_ENDED;
    pthread_mutex_lock(&job->lock);
    if (!next) /* What lies after the end is no part of the stream. */
        piece->next = NULL;
}

static void work(void *context, size_t index, size_t worker)
{
    (void)index;
    (void)worker;
    struct job *job = context;
    uint8_t *buffer = memory_resize(NULL, STEP_SIZE, 1);
    pthread_mutex_lock(&job->lock);
    for (struct piece *piece; (piece = take_piece(job)); piece->is_running = false)
        if (piece->state == PIECE_JOINED || join_stream(job, piece, buffer))
            run_piece(job, piece, buffer);
    pthread_mutex_unlock(&job->lock);
    free(buffer);
}

/* Gives each piece of the stream its offset. */
static bool verify(struct piece *first)
{
    const struct zlib_stream *stream = first->stream;
    uint64_t size = 0;
    uint32_t adler = 1;
    struct cursor trailer = {0};
    for (struct piece *piece = first; piece; piece = piece->next) {
        if (piece->has_failed)
            return false;
        piece->offset = (size_t)size;
        size += piece->size;
        adler = checksum_adler32_join(adler, piece->adler, piece->size);
        trailer =
            cursor_make(stream->input, stream->input_size, deflate_consumed(piece->reader), true);
    }
    return size == stream->size && cursor_u32(&trailer) == adler && !trailer.failed;
}

/* Part of a piece's own output, on its way to the stream's. */
struct move {
    uint8_t *from, *to;
    size_t size;
};

typedef VEC(struct move) move_vec;

static void run_move(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct move move = ((const move_vec *)context)->items[index];
    memcpy(move.to, move.from, move.size);
    pages_advise(move.from, move.size, MADV_DONTNEED);
}

static void collect(struct piece *first, move_vec *moves)
{
    struct zlib_stream *stream = first->stream;
    for (struct piece *piece = first; piece; piece = piece->next) {
        for (size_t done = 0; piece != first && piece->output && done < piece->size;
             done += MOVE_SIZE)
            VEC_PUSH(moves) =
                (struct move){piece->output + done, stream->output + piece->offset + done,
                              MIN(piece->size - done, MOVE_SIZE)};
        for (size_t i = 0; i < piece->checkpoints.count; i++) {
            VEC_PUSH(&stream->checkpoints) = piece->checkpoints.items[i];
            VEC_LAST(&stream->checkpoints).offset += piece->offset;
        }
        piece->checkpoints.count = 0;
    }
}

static void free_piece(struct piece *piece)
{
    for (size_t i = 0; i < piece->checkpoints.count; i++)
        deflate_close(piece->checkpoints.items[i].reader);
    VEC_FREE(&piece->checkpoints);
    deflate_close(piece->reader);
    if (piece->output && piece->output != piece->stream->output)
        pages_release(piece->output, piece->room);
    free(piece);
}

/* RFC 1950: deflate, with no dictionary, and a check of the two bytes. */
static bool has_usual_header(const struct zlib_stream *stream)
{
    enum { METHOD_MASK = 0x8f20, DEFLATE = 0x0800, DIVISOR = 31 };
    uint64_t header =
        cursor_peek(cursor_make(stream->input, stream->input_size, 0, true), 0, HEADER_SIZE);
    return (header & METHOD_MASK) == DEFLATE && header % DIVISOR == 0;
}

/* Returns the size of all their input. */
static uint64_t add_streams(struct job *job, struct zlib_stream *streams, size_t count)
{
    keyed_vec order = {0};
    for (size_t i = 0; i < count; i++)
        if (has_usual_header(&streams[i]))
            VEC_PUSH(&order) = (struct keyed){UINT64_MAX - streams[i].input_size, i};
    sort_keyed(order.items, order.count);
    uint64_t total = 0;
    for (size_t i = 0; i < order.count; i++) {
        struct zlib_stream *stream = &streams[order.items[i].value];
        struct piece *piece = add_piece(job, stream, HEADER_SIZE);
        piece->state = PIECE_JOINED;
        piece->reader = deflate_open(stream->input, (uint64_t)HEADER_SIZE * CHAR_BIT, NULL);
        piece->output = stream->output;
        piece->room = stream->size;
        total += stream->input_size;
    }
    job->stream_count = order.count;
    VEC_FREE(&order);
    return total;
}

void zlib_streams_inflate(struct zlib_stream *streams, size_t count, struct zlib_tuning tuning)
{
    struct job job = {tuning, PTHREAD_MUTEX_INITIALIZER, .state_changed = PTHREAD_COND_INITIALIZER};
    uint64_t total = add_streams(&job, streams, count);
    /* Sharing whole streams pays at a far smaller size than splitting one does. */
    parallel_for((size_t)MIN(tuning.worker_count, 1 + 16 * total / tuning.least_piece_size), true,
                 work, &job);

    move_vec moves = {0};
    for (size_t i = 0; i < job.stream_count; i++) {
        struct piece *first = job.pieces.items[i];
        first->stream->is_verified = verify(first);
        if (first->stream->is_verified)
            collect(first, &moves);
    }
    parallel_for(moves.count, true, run_move, &moves);
    VEC_FREE(&moves);
    for (size_t i = 0; i < job.pieces.count; i++)
        free_piece(job.pieces.items[i]);
    VEC_FREE(&job.pieces);
    pthread_cond_destroy(&job.state_changed);
    pthread_mutex_destroy(&job.lock);
}

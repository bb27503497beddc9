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

    STEP_SIZE = 512 << 10,    /* of output, so that its checksum is taken while it is cached */
    PROBE_SIZE = 64 << 10,    /* A wrong guess at a block fails long before this much output. */
    SEARCH_LIMIT = 1 << 20,   /* how much input is searched for a block */
    OVERLAP_LIMIT = 64 << 20, /* how much output may still depend on the made-up window */
    MOVE_SIZE = 2 * HUGE_PAGE_SIZE,
};

/* A piece joins its stream once it has found a block from which its output becomes exact. */
enum piece_state { PIECE_SEEKING, PIECE_JOINED, PIECE_GIVEN_UP };

/* One worker's share of a stream. The job's lock guards the first members. */
struct piece {
    struct zlib_stream *stream;
    struct piece *next;
    enum piece_state state;
    bool is_running;
    size_t start;    /* in the input; once joined, its first block's start, rounded up to a byte */
    size_t reserved; /* how far in the input its worker may have read */
    size_t overlap;  /* how much output from that block on the previous piece must supply */

    struct deflate_reader *reader;
    bool has_failed;
    uint8_t *output; /* the stream's output for its first piece, else a private one; or NULL */
    size_t room, size, offset;
    uint32_t adler;
    checkpoint_vec checkpoints;
};

struct job {
    struct zlib_tuning tuning;
    pthread_mutex_t lock;
    pthread_cond_t state_changed;
    VEC(struct piece *) pieces; /* It starts with each stream's first piece, the largest first. */
    size_t stream_count, started_count;
    size_t given_up_count;
};

/* Returns where the piece's input ends, as far as is known yet. */
static size_t end_of(const struct piece *piece)
{
    const struct piece *next = piece->next;
    while (next && next->state == PIECE_GIVEN_UP)
        next = next->next;
    return next ? next->start : piece->stream->input_size;
}

static struct piece *add_piece(struct job *job, struct zlib_stream *stream, size_t start)
{
    struct piece *piece = memory_zeroed(1, sizeof *piece);
    VEC_PUSH(&job->pieces) = piece;
    *piece =
        (struct piece){stream, .is_running = true, .start = start, .reserved = start, .adler = 1};
    return piece;
}

/* Takes a stream that no worker has started, or else the second half of what the busiest piece has
 * left. Returns NULL if that is too little, or if too many splits have failed, as some data can
 * never be split. */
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
    busiest->next = piece;
    return piece;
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

/* Inflates the block at `bit` again with a window of ones, in step with the piece's reader and its
 * window of zeros, until the two outputs agree. The reader's first PROBE_SIZE bytes must be at
 * `buffer + PROBE_SIZE`. Neither reads the input from the byte `end` on. */
static bool inflate_until_exact(struct piece *piece, uint64_t bit, size_t end, uint8_t *buffer)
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

/* Returns the first bit of the block that the piece starts from, or 0 if none is found. */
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
            return inflate_until_exact(piece, bit, end, buffer) ? bit : 0;
    }
    return 0;
}

/* Grows a piece's private output, whose size is not known beforehand. If that fails, the stream is
 * left unverified, and the caller can still inflate it on one thread. */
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

/* Estimates the size of the piece's output from its share of the input, and adds an eighth. */
static bool reserve_output(struct piece *piece, size_t input_size)
{
    const struct zlib_stream *stream = piece->stream;
    double share = (double)input_size / (double)stream->input_size;
    size_t room = roundup((size_t)(1.125 * share * (double)stream->size) + STEP_SIZE, MOVE_SIZE);
    piece->output = pages_try_reserve(room);
    piece->room = piece->output ? room : 0;
    return piece->output != NULL;
}

/* Finds where a piece that was split off can start. Returns false if it must be given up. The lock
 * is held before and after. */
static bool join_stream(struct job *job, struct piece *piece, uint8_t *buffer)
{
    size_t start = piece->start, end = end_of(piece);
    pthread_mutex_unlock(&job->lock);
    uint64_t bit = find_start(piece, start, end, buffer);
    bool has_joined = bit != 0 && (!piece->stream->output || reserve_output(piece, end - start));
    pthread_mutex_lock(&job->lock);
    /* Another worker may have split this piece while the lock was released. */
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

    /* Output beyond the declared size goes to the buffer, so that it is still noticed. */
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

/* Inflates the piece, and then the overlap of the next. The lock is held before and after. */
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
    if (!next) /* Pieces after the end of the data are not part of the stream. */
        piece->next = NULL;
}

static void run_worker(void *context, size_t index, size_t worker)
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

/* Checks the stream's size and checksum, and gives each piece its offset in the output. */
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

/* A block to copy from a piece's private output to the stream's output. */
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

/* Lists the moves that put the stream's output together, and hands it the pieces' checkpoints. */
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

/* Adds the first piece of each stream with a usual header. Returns the total size of their
 * input. */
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
    /* A thread for each whole stream pays off at a far smaller size than splitting a stream. */
    parallel_for((size_t)MIN(tuning.worker_count, 1 + 16 * total / tuning.least_piece_size), true,
                 run_worker, &job);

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

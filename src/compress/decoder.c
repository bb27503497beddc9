#include "compress/decoder.h"

#include "base/compiler.h"
#include "base/cursor.h"
#include "base/isal.h"
#include "base/memory.h"
#include "compress/deflate.h"

#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

#ifdef USE_ISAL
#include <isa-l/igzip_lib.h>
typedef struct inflate_state deflate_stream;
#else
#include <zlib.h>
typedef z_stream deflate_stream;
#endif

enum {
    STEP_LIMIT = 1 << 30,         /* ISA-L and zlib count in 32 bits. */
    WINDOW_ALLOWANCE = 128 << 20, /* xz -9 needs 65 MiB, and zstd -22 all of this. */
    PLAUSIBLE_RATIO = 32,
    PLAUSIBLE_ALLOWANCE = 1 << 20,
    MEASURING_BUFFER_SIZE = 256 << 10,
};

struct decoder {
    struct compressed input;
    size_t consumed;
    decoder_refill *refill; /* or NULL */
    void *context;
    enum stream_status status;
    union {
        deflate_stream deflate;
        ZSTD_DStream *zstd;
        lzma_stream xz;
    };
};

/* One call's buffers. The codec lowers both sizes by what it used. */
struct step {
    const uint8_t *input;
    uint8_t *output;
    size_t input_left, output_left;
};

#ifdef USE_ISAL
static void start_deflate(deflate_stream *state, enum codec codec)
{
    isal_inflate_init(state);
    state->crc_flag = codec == CODEC_ZLIB ? ISAL_ZLIB : ISAL_GZIP;
}

static void end_deflate(deflate_stream *state)
{
    (void)state; /* ISA-L allocates nothing. */
}

static enum stream_status step_deflate(deflate_stream *state, struct step *step)
{
    state->next_in = (uint8_t *)step->input;
    state->avail_in = (uint32_t)step->input_left;
    state->next_out = step->output;
    state->avail_out = (uint32_t)step->output_left;
    if (isal_inflate(state) != ISAL_DECOMP_OK)
        return STREAM_DAMAGED;
    step->input_left = state->avail_in;
    step->output_left = state->avail_out;
    if (state->block_state != ISAL_BLOCK_FINISH)
        return STREAM_GOES_ON;
    step->input_left += (size_t)state->read_in_length / 8; /* read ahead, into the next stream */
    return STREAM_ENDED;
}
#else
static void start_deflate(deflate_stream *stream, enum codec codec)
{
    enum { GZIP_WRAPPER = 16 };
    int format = codec == CODEC_ZLIB ? MAX_WBITS : MAX_WBITS + GZIP_WRAPPER;
    if ((stream->state ? inflateReset(stream) : inflateInit2(stream, format)) != Z_OK)
        memory_exhausted();
}

static void end_deflate(deflate_stream *stream)
{
    inflateEnd(stream);
}

static enum stream_status step_deflate(deflate_stream *stream, struct step *step)
{
    stream->next_in = (uint8_t *)step->input;
    stream->avail_in = (uInt)step->input_left;
    stream->next_out = step->output;
    stream->avail_out = (uInt)step->output_left;
    int result = inflate(stream, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        memory_exhausted();
    step->input_left = stream->avail_in;
    step->output_left = stream->avail_out;
    if (result == Z_OK)
        return STREAM_GOES_ON;
    return result == Z_STREAM_END ? STREAM_ENDED : STREAM_DAMAGED;
}
#endif

static enum stream_status step_zstd(ZSTD_DStream *stream, struct step *step)
{
    ZSTD_inBuffer input = {step->input, step->input_left, 0};
    ZSTD_outBuffer output = {step->output, step->output_left, 0};
    size_t result = ZSTD_decompressStream(stream, &output, &input);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        memory_exhausted();
    if (ZSTD_isError(result))
        return STREAM_DAMAGED;
    step->input_left -= input.pos;
    step->output_left -= output.pos;
    return result == 0 ? STREAM_ENDED : STREAM_GOES_ON;
}

static enum stream_status step_xz(lzma_stream *stream, struct step *step)
{
    stream->next_in = step->input;
    stream->avail_in = step->input_left;
    stream->next_out = step->output;
    stream->avail_out = step->output_left;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    if (result == LZMA_MEM_ERROR)
        memory_exhausted();
    step->input_left = stream->avail_in;
    step->output_left = stream->avail_out;
    if (result == LZMA_OK)
        return STREAM_GOES_ON;
    return result == LZMA_STREAM_END ? STREAM_ENDED : STREAM_DAMAGED;
}

/* A stream declares how large a window it needs, and the library allocates that much. Only a large
 * input may ask for an unusually large window. */
static uint64_t window_limit(struct compressed input)
{
    return MAX(compressed_plausible_size(input), WINDOW_ALLOWANCE) * 2;
}

static ZSTD_DStream *create_zstd(struct compressed input)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    if (!stream)
        memory_exhausted();
    int bits = 63 - __builtin_clzll(window_limit(input));
    int most = ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound;
    ZSTD_DCtx_setParameter(stream, ZSTD_d_windowLogMax, MIN(bits, most));
    return stream;
}

/* Every one of these formats allows streams to be concatenated. */
static void start_stream(struct decoder *decoder)
{
    decoder->status = STREAM_GOES_ON;
    switch (decoder->input.codec) {
    case CODEC_ZLIB:
    case CODEC_GZIP:
        start_deflate(&decoder->deflate, decoder->input.codec);
        break;
    case CODEC_ZSTD:
        if (!decoder->zstd)
            decoder->zstd = create_zstd(decoder->input);
        break;
    case CODEC_XZ:
        if (lzma_stream_decoder(&decoder->xz, window_limit(decoder->input), 0) != LZMA_OK)
            memory_exhausted();
        break;
    }
}

/* Returns how many bytes of input are at hand, which is 0 only at its end. */
static size_t input_left(struct decoder *decoder)
{
    if (decoder->consumed == decoder->input.size && decoder->refill) {
        decoder->refill(decoder->context, &decoder->input);
        decoder->consumed = 0;
    }
    return decoder->input.size - decoder->consumed;
}

/* Skips the zeros that may pad a stream, and returns true if another stream follows. No stream
 * starts with a zero. As in gzip itself, anything but a gzip header after a gzip stream is
 * ignored. */
static bool find_next_stream(struct decoder *decoder)
{
    const struct compressed *input = &decoder->input;
    while (input_left(decoder) > 0 && input->data[decoder->consumed] == 0)
        decoder->consumed++;
    size_t left = input->size - decoder->consumed;
    if (input->codec == CODEC_GZIP)
        return left >= (decoder->refill ? 1 : 2) &&
               memcmp(input->data + decoder->consumed, "\x1f\x8b", MIN(left, 2)) == 0;
    return left > 0;
}

/* Returns how many bytes it wrote. */
static size_t run_step(struct decoder *decoder, uint8_t *output, size_t room)
{
    size_t offered = input_left(decoder);
    offered = MIN(offered, STEP_LIMIT);
    room = MIN(room, STEP_LIMIT);
    struct step step = {decoder->input.data + decoder->consumed, output, offered, room};
    if (decoder->input.codec == CODEC_ZSTD)
        decoder->status = step_zstd(decoder->zstd, &step);
    else if (decoder->input.codec == CODEC_XZ)
        decoder->status = step_xz(&decoder->xz, &step);
    else
        decoder->status = step_deflate(&decoder->deflate, &step);

    if (step.input_left == offered && step.output_left == room && decoder->status == STREAM_GOES_ON)
        decoder->status = STREAM_DAMAGED; /* cut short */
    decoder->consumed += offered - step.input_left;
    return room - step.output_left;
}

struct decoder *decoder_open(struct compressed input)
{
    struct decoder *decoder = memory_zeroed(1, sizeof *decoder);
    decoder->input = input;
    start_stream(decoder);
    return decoder;
}

struct decoder *decoder_open_stream(struct compressed input, decoder_refill *refill, void *context)
{
    struct decoder *decoder = decoder_open(input);
    decoder->refill = refill;
    decoder->context = context;
    return decoder;
}

void decoder_close(struct decoder *decoder)
{
    if (decoder->input.codec == CODEC_ZSTD)
        ZSTD_freeDStream(decoder->zstd);
    else if (decoder->input.codec == CODEC_XZ)
        lzma_end(&decoder->xz);
    else
        end_deflate(&decoder->deflate);
    free(decoder);
}

size_t decoder_read(struct decoder *decoder, uint8_t *output, size_t room)
{
    size_t written = 0;
    while (written < room) {
        if (decoder->status == STREAM_ENDED && find_next_stream(decoder))
            start_stream(decoder);
        if (decoder->status != STREAM_GOES_ON)
            break;
        written += run_step(decoder, output + written, room - written);
    }
    return written;
}

bool decoder_finish(struct decoder *decoder)
{
    uint8_t surplus;
    while (decoder->status == STREAM_GOES_ON)
        if (run_step(decoder, &surplus, 1) > 0)
            return false;
    return decoder->status == STREAM_ENDED;
}

static bool starts_with_skippable_frame(struct compressed input)
{
    uint64_t magic = cursor_peek(cursor_make(input.data, input.size, 0, false), 0, 4);
    return (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

bool compressed_recognise(struct compressed *input)
{
    static const struct {
        const char *magic;
        enum codec codec;
    } formats[] = {
        {"\xfd\x37\x7a\x58\x5a", CODEC_XZ},
        {"\x28\xb5\x2f\xfd", CODEC_ZSTD},
        {"\x1f\x8b\x08", CODEC_GZIP},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].magic);
        if (input->size >= length && memcmp(input->data, formats[i].magic, length) == 0) {
            input->codec = formats[i].codec;
            return true;
        }
    }
    input->codec = CODEC_ZSTD;
    return starts_with_skippable_frame(*input);
}

uint64_t compressed_plausible_size(struct compressed input)
{
    return (uint64_t)input.size * PLAUSIBLE_RATIO + PLAUSIBLE_ALLOWANCE;
}

uint64_t compressed_measure(struct compressed input, uint64_t limit)
{
    struct decoder *decoder = decoder_open(input);
    uint8_t *buffer = memory_resize(NULL, MEASURING_BUFFER_SIZE, 1);
    uint64_t total = 0;
    size_t size;
    do {
        size = decoder_read(decoder, buffer, MEASURING_BUFFER_SIZE);
        total += size;
    } while (size == MEASURING_BUFFER_SIZE && total <= limit);
    free(buffer);
    decoder_close(decoder);
    return total;
}

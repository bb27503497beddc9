#include "compress/decoder.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "compress/deflate.h"

#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zstd.h>

enum {
    WINDOW_ALLOWANCE = 128 << 20, /* xz -9 needs 65 MiB, and zstd -22 all of this. */
    PLAUSIBLE_RATIO = 32,
    PLAUSIBLE_ALLOWANCE = 1 << 20,
    MEASURING_BUFFER_SIZE = 256 << 10,
};

struct decoder {
    struct compressed input;
    size_t consumed;
    enum stream_status status;
    union {
        struct deflate_reader *deflate;
        ZSTD_DStream *zstd;
        lzma_stream xz;
    };
};

static enum stream_status step_zstd(ZSTD_DStream *stream, struct stream_step *step)
{
    ZSTD_inBuffer input = {step->input, step->input_left, 0};
    ZSTD_outBuffer output = {step->output, step->output_left, 0};
    size_t result = ZSTD_decompressStream(stream, &output, &input);
    if (ZSTD_isError(result))
        return STREAM_DAMAGED;
    step->input_left -= input.pos;
    step->output_left -= output.pos;
    return result == 0 ? STREAM_ENDED : STREAM_GOES_ON;
}

static enum stream_status step_xz(lzma_stream *stream, struct stream_step *step)
{
    stream->next_in = step->input;
    stream->avail_in = step->input_left;
    stream->next_out = step->output;
    stream->avail_out = step->output_left;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    step->input_left = stream->avail_in;
    step->output_left = stream->avail_out;
    if (result == LZMA_OK || result == LZMA_BUF_ERROR)
        return STREAM_GOES_ON;
    return result == LZMA_STREAM_END ? STREAM_ENDED : STREAM_DAMAGED;
}

/* A stream declares how large a window it needs. The library reserves that much, and touches only
 * what it fills. If the reservation fails, only that stream is lost. A section's limit grows with
 * its size, so a small one cannot demand a huge window. */
static uint64_t window_limit(struct compressed input)
{
    return input.is_file ? UINT64_C(1) << 31
                         : MAX(compressed_plausible_size(input), WINDOW_ALLOWANCE) * 2;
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
        deflate_close(decoder->deflate);
        decoder->deflate =
            deflate_open_wrapped(decoder->input.codec == CODEC_ZLIB ? WRAPPER_ZLIB : WRAPPER_GZIP);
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

/* Skips the zeros that may pad a stream, and returns true if another stream follows. No stream
 * starts with a zero. As in gzip itself, anything but a gzip header after a gzip stream is
 * ignored. */
static bool find_next_stream(struct decoder *decoder)
{
    const struct compressed *input = &decoder->input;
    while (decoder->consumed < input->size && input->data[decoder->consumed] == 0)
        decoder->consumed++;
    size_t left = input->size - decoder->consumed;
    if (input->codec == CODEC_GZIP)
        return left >= 2 && memcmp(input->data + decoder->consumed, "\x1f\x8b", 2) == 0;
    return left > 0;
}

enum stream_status decoder_step(struct decoder *decoder, const uint8_t *input, size_t *start,
                                size_t end, uint8_t *output, size_t *size)
{
    size_t offered = MIN(end - *start, STEP_LIMIT), room = MIN(*size, STEP_LIMIT);
    struct stream_step step = {input + *start, output, offered, room};
    enum stream_status status;
    if (decoder->input.codec == CODEC_ZSTD)
        status = step_zstd(decoder->zstd, &step);
    else if (decoder->input.codec == CODEC_XZ)
        status = step_xz(&decoder->xz, &step);
    else
        status = deflate_step(decoder->deflate, &step);
    *start += offered - step.input_left;
    *size = room - step.output_left;
    return status;
}

/* Returns how many bytes it wrote. */
static size_t run_step(struct decoder *decoder, uint8_t *output, size_t size)
{
    size_t before = decoder->consumed;
    decoder->status = decoder_step(decoder, decoder->input.data, &decoder->consumed,
                                   decoder->input.size, output, &size);
    if (decoder->consumed == before && size == 0 && decoder->status == STREAM_GOES_ON)
        decoder->status = STREAM_DAMAGED; /* cut short */
    return size;
}

struct decoder *decoder_open(struct compressed input)
{
    struct decoder *decoder = memory_zeroed(1, sizeof *decoder);
    decoder->input = input;
    start_stream(decoder);
    return decoder;
}

void decoder_close(struct decoder *decoder)
{
    if (decoder->input.codec == CODEC_ZSTD)
        ZSTD_freeDStream(decoder->zstd);
    else if (decoder->input.codec == CODEC_XZ)
        lzma_end(&decoder->xz);
    else
        deflate_close(decoder->deflate);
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

static const struct {
    const char *magic;
    enum codec codec;
    uint8_t free_bits; /* in the first byte */
} magics[] = {
    {"\xfd\x37\x7a\x58\x5a", CODEC_XZ, 0},
    {"\x28\xb5\x2f\xfd", CODEC_ZSTD, 0},
    {"\x50\x2a\x4d\x18", CODEC_ZSTD, 0x0f}, /* a skippable frame */
    {"\x1f\x8b\x08", CODEC_GZIP, 0},
};

/* True if the input agrees with the magic number for as far as both go. */
static bool agrees_with(struct compressed input, size_t index)
{
    const char *magic = magics[index].magic;
    return input.size > 0 && (*input.data & ~magics[index].free_bits) == (uint8_t)*magic &&
           memcmp(input.data + 1, magic + 1, MIN(input.size, strlen(magic)) - 1) == 0;
}

bool compressed_may_begin(struct compressed input)
{
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (agrees_with(input, i))
            return true;
    return false;
}

bool compressed_recognise(struct compressed *input)
{
    for (size_t i = 0; i < COUNT_OF(magics); i++) {
        if (input->size >= strlen(magics[i].magic) && agrees_with(*input, i)) {
            input->codec = magics[i].codec;
            return input->is_file = true;
        }
    }
    return false;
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

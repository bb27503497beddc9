/* One streaming interface to the decompression libraries. */
#ifndef COMPRESS_DECODER_H
#define COMPRESS_DECODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "compress/deflate.h"

enum codec { CODEC_ZLIB, CODEC_GZIP, CODEC_ZSTD, CODEC_XZ };

struct compressed {
    enum codec codec;
    const uint8_t *data;
    size_t size;
    bool is_file; /* A whole file, not a section: its window may be up to 2 GiB. */
};

struct decoder;

struct decoder *decoder_open(struct compressed input);

void decoder_close(struct decoder *decoder);

/* Returns how many bytes it wrote: `room`, unless the input ended or is damaged. */
size_t decoder_read(struct decoder *decoder, uint8_t *output, size_t room);

/* True if the input ends with the bytes read so far, and its checksum is right. */
bool decoder_finish(struct decoder *decoder);

enum { DECODER_READ_AHEAD = 8 };

/* Decodes the input from `*start` up to `end`, for a stream that arrives in pieces, and advances
 * `*start`. `*size` is the room in `output` on entry, and the count of bytes written on return. At
 * the stream's end, `*start` may move back by up to DECODER_READ_AHEAD bytes. */
enum stream_status decoder_step(struct decoder *decoder, const uint8_t *input, size_t *start,
                                size_t end, uint8_t *output, size_t *size);

/* True if more bytes could make compressed_recognise succeed. */
bool compressed_may_begin(struct compressed input);

/* Sets the codec of a file from its first bytes. Returns false unless it is xz, zstd or gzip. */
bool compressed_recognise(struct compressed *input);

/* The largest decoded size that we accept without measuring it. Ordinary data stays well below. */
uint64_t compressed_plausible_size(struct compressed input);

/* Decodes in constant memory to learn the true size, and gives up soon after `limit`. */
uint64_t compressed_measure(struct compressed input, uint64_t limit);

#endif

/* One streaming interface to the decompression libraries. */
#ifndef COMPRESS_DECODER_H
#define COMPRESS_DECODER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum codec { CODEC_ZLIB, CODEC_GZIP, CODEC_ZSTD, CODEC_XZ };

struct compressed {
    enum codec codec;
    const uint8_t *data;
    size_t size;
};

struct decoder;

struct decoder *decoder_open(struct compressed input);

/* Replaces the input's bytes with the next ones, or with none at its end. */
typedef void decoder_refill(void *context, struct compressed *input);

/* For input that comes in pieces. `input` is the first, and `refill` supplies the rest. */
struct decoder *decoder_open_stream(struct compressed input, decoder_refill *refill, void *context);

void decoder_close(struct decoder *decoder);

/* Returns how many bytes it wrote: `room`, unless the input ended or is damaged. */
size_t decoder_read(struct decoder *decoder, uint8_t *output, size_t room);

/* True if the input ends with the bytes read so far, and its checksum is right. */
bool decoder_finish(struct decoder *decoder);

/* Sets the codec of a file from its first bytes. Returns false unless it is xz, zstd or gzip. */
bool compressed_recognise(struct compressed *input);

/* The largest decoded size that we accept without measuring it. Ordinary data stays well below. */
uint64_t compressed_plausible_size(struct compressed input);

/* Decodes in constant memory to learn the true size, and gives up soon after `limit`. */
uint64_t compressed_measure(struct compressed input, uint64_t limit);

#endif

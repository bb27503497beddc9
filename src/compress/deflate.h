/* Reads deflate data, by ISA-L or else by zlib: raw from any block on, or in a wrapper. */
#ifndef COMPRESS_DEFLATE_H
#define COMPRESS_DEFLATE_H

#include <stddef.h>
#include <stdint.h>

/* How far back the data can refer. */
enum { DEFLATE_WINDOW_SIZE = 32 << 10 };

enum stream_status { STREAM_GOES_ON, STREAM_ENDED, STREAM_DAMAGED };

enum { STEP_LIMIT = 1 << 30 }; /* Both libraries count in 32 bits. */

/* One call's buffers, of at most STEP_LIMIT bytes. The codec lowers both sizes by what it used. */
struct stream_step {
    const uint8_t *input;
    uint8_t *output;
    size_t input_left, output_left;
};

struct deflate_reader;

enum deflate_wrapper { WRAPPER_NONE, WRAPPER_ZLIB, WRAPPER_GZIP };

/* Starts a reader that is given its input by deflate_step, and checks the wrapper's checksum. */
struct deflate_reader *deflate_open_wrapped(enum deflate_wrapper wrapper);
enum stream_status deflate_step(struct deflate_reader *reader, struct stream_step *step);

/* Starts at the first bit of a block. `window` holds the DEFLATE_WINDOW_SIZE bytes of output before
 * that block, and is NULL for the first block. */
struct deflate_reader *deflate_open(const uint8_t *input, uint64_t bit, const uint8_t *window);

/* Returns an independent reader at the same position, for the caller to close. */
struct deflate_reader *deflate_copy(struct deflate_reader *reader);

/* Accepts NULL. */
void deflate_close(struct deflate_reader *reader);

/* Returns how many bytes it wrote. That is `room`, unless the data ends, is damaged, or has no
 * further whole symbol before the byte `input_end`. */
size_t deflate_read(struct deflate_reader *reader, uint8_t *output, size_t room, size_t input_end);

enum stream_status deflate_status(const struct deflate_reader *reader);

/* Returns the offset up to which the input has been read. The library reads ahead, so that is exact
 * only once the data has ended. */
size_t deflate_consumed(const struct deflate_reader *reader);

/* Returns the first bit, from `first_bit` on, at which a block with dynamic Huffman codes could
 * begin, or 8 * `end` if there is none. About one bit in two thousand passes by chance. */
uint64_t deflate_guess_block(const uint8_t *input, uint64_t first_bit, size_t end);

#endif

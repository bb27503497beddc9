#include "compress/deflate.h"

#include "base/isal.h"
#include "base/memory.h"

#include <endian.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

struct deflate_reader {
    const uint8_t *input;
    size_t consumed;
    enum stream_status status;
    z_stream zlib; /* It has no state if ISA-L does the work. */
#ifdef HAVE_ISAL
    struct inflate_state state;
#endif
};

/* `bits` are the `bit_count` bits of the block that come before its first whole byte. */
static struct deflate_reader *create_reader(enum deflate_wrapper wrapper, unsigned bit_count,
                                            unsigned bits, const uint8_t *window)
{
    struct deflate_reader *reader = memory_resize(NULL, 1, sizeof *reader);
    reader->input = NULL;
    reader->consumed = 0;
    reader->status = STREAM_GOES_ON;
    reader->zlib = (z_stream){0};
#ifdef HAVE_ISAL
    const struct isal *isal = isal_load();
    if (isal) {
        struct inflate_state *state = &reader->state;
        isal->isal_inflate_init(state);
        state->crc_flag = (uint32_t[]){ISAL_DEFLATE, ISAL_ZLIB, ISAL_GZIP}[wrapper];
        if (window)
            isal->isal_inflate_set_dict(state, (uint8_t *)window, DEFLATE_WINDOW_SIZE);
        state->read_in = bits;
        state->read_in_length = (int32_t)bit_count;
        return reader;
    }
#endif
    int format = (int[]){-MAX_WBITS, MAX_WBITS, MAX_WBITS + 16}[wrapper];
    if (inflateInit2(&reader->zlib, format) != Z_OK ||
        (window && inflateSetDictionary(&reader->zlib, window, DEFLATE_WINDOW_SIZE) != Z_OK))
        memory_exhausted();
    inflatePrime(&reader->zlib, (int)bit_count, (int)bits);
    return reader;
}

struct deflate_reader *deflate_open_wrapped(enum deflate_wrapper wrapper)
{
    return create_reader(wrapper, 0, 0, NULL);
}

struct deflate_reader *deflate_open(const uint8_t *input, uint64_t bit, const uint8_t *window)
{
    unsigned used = bit % CHAR_BIT;
    struct deflate_reader *reader = create_reader(WRAPPER_NONE, used ? CHAR_BIT - used : 0,
                                                  used ? input[bit / CHAR_BIT] >> used : 0, window);
    reader->input = input;
    reader->consumed = (size_t)howmany(bit, CHAR_BIT);
    return reader;
}

struct deflate_reader *deflate_copy(struct deflate_reader *reader)
{
    size_t size = reader->zlib.state ? offsetof(struct deflate_reader, zlib) : sizeof *reader;
    struct deflate_reader *copy = memcpy(memory_resize(NULL, 1, sizeof *reader), reader, size);
    if (reader->zlib.state && inflateCopy(&copy->zlib, &reader->zlib) != Z_OK)
        memory_exhausted();
    return copy;
}

void deflate_close(struct deflate_reader *reader)
{
    if (reader && reader->zlib.state)
        inflateEnd(&reader->zlib);
    free(reader);
}

#ifdef HAVE_ISAL
static enum stream_status step_isal(struct inflate_state *state, struct stream_step *step)
{
    state->next_in = (uint8_t *)step->input;
    state->avail_in = (uint32_t)step->input_left;
    state->next_out = step->output;
    state->avail_out = (uint32_t)step->output_left;
    if (isal_load()->isal_inflate(state) != ISAL_DECOMP_OK)
        return STREAM_DAMAGED;
    step->input_left = state->avail_in;
    step->output_left = state->avail_out;
    if (state->block_state != ISAL_BLOCK_FINISH)
        return STREAM_GOES_ON;
    step->input_left += (size_t)state->read_in_length / CHAR_BIT; /* what it had read ahead */
    return STREAM_ENDED;
}
#endif

enum stream_status deflate_step(struct deflate_reader *reader, struct stream_step *step)
{
    z_stream *stream = &reader->zlib;
#ifdef HAVE_ISAL
    if (!stream->state)
        return step_isal(&reader->state, step);
#endif
    stream->next_in = (uint8_t *)step->input;
    stream->avail_in = (uInt)step->input_left;
    stream->next_out = step->output;
    stream->avail_out = (uInt)step->output_left;
    int result = inflate(stream, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        memory_exhausted();
    step->input_left = stream->avail_in;
    step->output_left = stream->avail_out;
    if (result == Z_OK || result == Z_BUF_ERROR) /* Z_BUF_ERROR asks for more input or room. */
        return STREAM_GOES_ON;
    return result == Z_STREAM_END ? STREAM_ENDED : STREAM_DAMAGED;
}

size_t deflate_read(struct deflate_reader *reader, uint8_t *output, size_t room, size_t input_end)
{
    size_t written = 0;
    for (bool is_moving = true; is_moving && written < room && reader->status == STREAM_GOES_ON;) {
        size_t offered = MIN(input_end - MIN(input_end, reader->consumed), STEP_LIMIT);
        size_t wanted = MIN(room - written, STEP_LIMIT);
        struct stream_step step = {reader->input + reader->consumed, output + written, offered,
                                   wanted};
        reader->status = deflate_step(reader, &step);
        if (reader->status == STREAM_DAMAGED)
            break;
        is_moving = step.input_left != offered || step.output_left != wanted;
        reader->consumed += offered - step.input_left;
        written += wanted - step.output_left;
    }
    return written;
}

enum stream_status deflate_status(const struct deflate_reader *reader)
{
    return reader->status;
}

size_t deflate_consumed(const struct deflate_reader *reader)
{
    return reader->consumed;
}

/* The header of a block with dynamic Huffman codes: RFC 1951, section 3.2.7. */
enum {
    DYNAMIC_AND_NOT_FINAL = 4, /* BFINAL and BTYPE, the first three bits */
    MOST_EXTRA_CODES = 29,     /* HLIT and HDIST, of five bits each */
    LENGTH_COUNT_AT = 13,      /* HCLEN */
    LEAST_LENGTH_COUNT = 4,
    LENGTHS_AT = 17,
    LONGEST_LENGTH = 7,
    HEADER_START_SIZE = 12, /* in bytes: up to the end of the 19 lengths, from any bit of a byte */
};

/* Returns at least 57 bits. */
static uint64_t bits_at(const uint8_t *input, uint64_t bit)
{
    uint64_t word;
    memcpy(&word, input + bit / CHAR_BIT, sizeof word);
    return le64toh(word) >> bit % CHAR_BIT;
}

/* True if the code for the code lengths is complete: any string of bits starts with exactly one of
 * its codes. `lengths` has three bits for each. */
static bool has_complete_code(uint64_t lengths, unsigned count)
{
    unsigned used = 0;
    for (; count > 0; count--, lengths >>= 3)
        used += lengths & LONGEST_LENGTH ? 1U << (LONGEST_LENGTH - (lengths & LONGEST_LENGTH)) : 0;
    return used == 1U << LONGEST_LENGTH;
}

uint64_t deflate_guess_block(const uint8_t *input, uint64_t first_bit, size_t end)
{
    for (uint64_t bit = first_bit; bit / CHAR_BIT + HEADER_START_SIZE <= end; bit++) {
        uint64_t header = bits_at(input, bit);
        if ((header & 7) == DYNAMIC_AND_NOT_FINAL && (header >> 3 & 31) <= MOST_EXTRA_CODES &&
            (header >> 8 & 31) <= MOST_EXTRA_CODES &&
            has_complete_code(bits_at(input, bit + LENGTHS_AT),
                              LEAST_LENGTH_COUNT + (header >> LENGTH_COUNT_AT & 15)))
            return bit;
    }
    return (uint64_t)end * CHAR_BIT;
}

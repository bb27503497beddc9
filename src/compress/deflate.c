#include "compress/deflate.h"

#include "base/isal.h"
#include "base/memory.h"

#include <endian.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#ifdef USE_ISAL
#include <isa-l/igzip_lib.h>
typedef struct inflate_state library_state;
#else
#include <zlib.h>
typedef z_stream library_state;
#endif

enum { STEP_LIMIT = 1 << 30 }; /* Both libraries count in 32 bits. */

struct deflate_reader {
    const uint8_t *input;
    size_t consumed;
    enum stream_status status;
    library_state state;
};

#ifdef USE_ISAL
/* `bits` are the `bit_count` bits of the block that come before its first whole byte. */
static void start(library_state *state, unsigned bit_count, unsigned bits, const uint8_t *window)
{
    isal_inflate_init(state);
    if (window)
        isal_inflate_set_dict(state, (uint8_t *)window, DEFLATE_WINDOW_SIZE);
    state->read_in = bits;
    state->read_in_length = (int32_t)bit_count;
}

static void copy(library_state *to, library_state *from)
{
    *to = *from;
}

static void end(library_state *state)
{
    (void)state; /* ISA-L allocates nothing. */
}

static enum stream_status run(library_state *state)
{
    if (isal_inflate(state) != ISAL_DECOMP_OK)
        return STREAM_DAMAGED;
    if (state->block_state != ISAL_BLOCK_FINISH)
        return STREAM_GOES_ON;
    state->next_in -= state->read_in_length / CHAR_BIT; /* what it had read ahead */
    return STREAM_ENDED;
}
#else
static void start(library_state *state, unsigned bit_count, unsigned bits, const uint8_t *window)
{
    *state = (z_stream){0};
    if (inflateInit2(state, -MAX_WBITS) != Z_OK ||
        (window && inflateSetDictionary(state, window, DEFLATE_WINDOW_SIZE) != Z_OK))
        memory_exhausted();
    inflatePrime(state, (int)bit_count, (int)bits);
}

static void copy(library_state *to, library_state *from)
{
    if (inflateCopy(to, from) != Z_OK)
        memory_exhausted();
}

static void end(library_state *state)
{
    inflateEnd(state);
}

static enum stream_status run(library_state *state)
{
    int result = inflate(state, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        memory_exhausted();
    if (result == Z_OK || result == Z_BUF_ERROR)
        return STREAM_GOES_ON;
    return result == Z_STREAM_END ? STREAM_ENDED : STREAM_DAMAGED;
}
#endif

static struct deflate_reader *create_reader(const uint8_t *input, size_t consumed,
                                            enum stream_status status)
{
    struct deflate_reader *reader = memory_resize(NULL, 1, sizeof *reader);
    reader->input = input;
    reader->consumed = consumed;
    reader->status = status;
    return reader;
}

struct deflate_reader *deflate_open(const uint8_t *input, uint64_t bit, const uint8_t *window)
{
    struct deflate_reader *reader =
        create_reader(input, (size_t)howmany(bit, CHAR_BIT), STREAM_GOES_ON);
    unsigned used = bit % CHAR_BIT;
    start(&reader->state, used ? CHAR_BIT - used : 0, used ? input[bit / CHAR_BIT] >> used : 0,
          window);
    return reader;
}

struct deflate_reader *deflate_copy(struct deflate_reader *reader)
{
    struct deflate_reader *duplicate =
        create_reader(reader->input, reader->consumed, reader->status);
    copy(&duplicate->state, &reader->state);
    return duplicate;
}

void deflate_close(struct deflate_reader *reader)
{
    if (reader)
        end(&reader->state);
    free(reader);
}

size_t deflate_read(struct deflate_reader *reader, uint8_t *output, size_t room, size_t input_end)
{
    library_state *state = &reader->state;
    size_t written = 0;
    for (bool is_moving = true; is_moving && written < room && reader->status == STREAM_GOES_ON;) {
        const uint8_t *input = reader->input + reader->consumed;
        state->next_in = (uint8_t *)input;
        state->avail_in = (uint32_t)MIN(input_end - MIN(input_end, reader->consumed), STEP_LIMIT);
        state->next_out = output + written;
        state->avail_out = (uint32_t)MIN(room - written, STEP_LIMIT);
        reader->status = run(state);
        if (reader->status == STREAM_DAMAGED)
            break;
        is_moving = state->next_in != input || state->next_out != output + written;
        reader->consumed = (size_t)(state->next_in - reader->input);
        written = (size_t)(state->next_out - output);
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

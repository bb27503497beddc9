/* Fuzzes inflation in pieces, against zlib. The input is raw deflate data, which gets the header
 * and the checksum that it needs. */
#include "base/image.h"
#include "base/memory.h"
#include "compress/zlib_pieces.h"
#include "fuzz.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { OUTPUT_LIMIT = 2 << 20, HEADER_SIZE = 2, TRAILER_SIZE = 4, WORKER_COUNT = 4 };

static uint8_t expected[OUTPUT_LIMIT];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    z_stream reference = {(uint8_t *)data, (uInt)size, .next_out = expected,
                          .avail_out = OUTPUT_LIMIT};
    fuzz_require(inflateInit2(&reference, -MAX_WBITS) == Z_OK);
    bool is_sound = inflate(&reference, Z_FINISH) == Z_STREAM_END;
    size_t output_size = reference.total_out;
    size = is_sound ? reference.total_in : size;
    inflateEnd(&reference);

    size_t input_size = HEADER_SIZE + size + TRAILER_SIZE;
    uint8_t *input = memory_resize(NULL, input_size, 1);
    uint32_t trailer = htonl((uint32_t)adler32_z(1, expected, output_size));
    memcpy(mempcpy(mempcpy(input, "\x78\x9c", HEADER_SIZE), data, size), &trailer, TRAILER_SIZE);
    struct image image = {.data = input, .size = input_size, .reserved = input_size};
    struct zlib_stream stream = {input, input_size, &image, output_size,
                                 .output = memory_resize(NULL, output_size + 1, 1)};
    zlib_streams_inflate(&stream, 1, (struct zlib_tuning){WORKER_COUNT, 1 << 10, OUTPUT_LIMIT});
    /* Bytes that only look like a block can mislead a second worker, but never one alone. */
    if (!stream.is_verified)
        zlib_streams_inflate(&stream, 1, (struct zlib_tuning){1, 1 << 10, OUTPUT_LIMIT});
    fuzz_require(stream.is_verified ? memcmp(stream.output, expected, output_size) == 0
                                    : !is_sound);
    free(stream.output);
    free(input);
    return 0;
}

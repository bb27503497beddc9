#include "base/blob.h"
#include "base/image.h"
#include "base/log.h"
#include "base/vec.h"
#include "compress/decoder.h"
#include "compress/deflate.h"
#include "compress/inflater.h"
#include "compress/zlib_pieces.h"
#include "suites.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>
#include <zstd.h>

enum { SIZE = 3 << 20 };

static uint8_t original[SIZE];
static uint8_t packed[2 * SIZE];
static struct image image = {.data = packed, .size = sizeof packed, .reserved = sizeof packed};

static struct damage damage;

/* Packs random bytes as two concatenated streams. */
static uint64_t unlimited = UINT64_MAX;

static struct compressed_section make_section(void)
{
    random_seed(1);
    for (size_t i = 0; i < SIZE; i++)
        original[i] = (uint8_t)random_bits(4);
    size_t size = ZSTD_compress(packed, sizeof packed, original, SIZE / 2, 1);
    size += ZSTD_compress(packed + size, sizeof packed - size, original + SIZE / 2, SIZE / 2, 1);
    damage_init(&damage, "generated", &log_silence);
    return (struct compressed_section){
        ".test", {CODEC_ZSTD, packed, .size = size}, SIZE, &image, &damage, &unlimited};
}

START_TEST(gives_a_prefix_and_then_the_whole)
{
    struct compressed_section section = make_section();
    struct blob *blob = inflater_open(&section);
    ck_assert_uint_eq(blob_range(blob, 0, 100), 100);
    ck_assert_mem_eq(blob->data, original, 100);
    ck_assert_uint_eq(blob_whole(blob), SIZE);
    ck_assert(memcmp(blob->data, original, SIZE) == 0 && !damage.found);
    inflater_close(blob);
}
END_TEST

START_TEST(gives_nothing_of_a_damaged_section)
{
    struct compressed_section section = make_section();
    section.input.size -= 1000;
    struct blob *blob = inflater_open(&section);
    ck_assert_uint_eq(blob_range(blob, 0, 100), 0);
    ck_assert(damage.found);
    inflater_close(blob);
}
END_TEST

/* Packs text that keeps referring back, as DWARF does. */
static struct compressed_section make_zlib_section(int level)
{
    random_seed(level);
    for (size_t i = 0; i < SIZE; i++) {
        size_t distance = 1 + random_bits(12), length = random_bits(4);
        for (size_t end = MIN(i + length, SIZE - 1); i < end && distance <= i; i++)
            original[i] = original[i - distance];
        original[i] = (uint8_t)random_bits(6);
    }
    uLongf size = sizeof packed;
    ck_assert_int_eq(compress2(packed, &size, original, SIZE, level), Z_OK);
    damage_init(&damage, "generated", &log_silence);
    return (struct compressed_section){
        ".test", {CODEC_ZLIB, packed, .size = size}, SIZE, &image, &damage, &unlimited};
}

static struct zlib_stream inflate_in_pieces(struct compressed input, uint8_t *output,
                                            size_t worker_count)
{
    struct zlib_stream stream = {input.data, input.size, &image, SIZE, .output = output};
    zlib_streams_inflate(&stream, 1, (struct zlib_tuning){worker_count, 64 << 10, 300 << 10});
    return stream;
}

/* Level 0 stores its blocks, so that no worker finds a start. */
START_TEST(pieces_join_for_any_number_of_workers)
{
    static uint8_t output[SIZE];
    struct compressed_section section = make_zlib_section(_i);
    for (size_t worker_count = 1; worker_count <= 16; worker_count *= 4) {
        memset(output, 0, SIZE);
        ck_assert(inflate_in_pieces(section.input, output, worker_count).is_verified);
        ck_assert(memcmp(output, original, SIZE) == 0);
    }
}
END_TEST

START_TEST(each_checkpoint_leads_to_the_next)
{
    static uint8_t output[SIZE];
    struct compressed_section section = make_zlib_section(1);
    checkpoint_vec points = inflate_in_pieces(section.input, NULL, 2).checkpoints;
    ck_assert_uint_ge(points.count, 4);
    for (size_t i = points.count, end = SIZE; i-- > 0; end = points.items[i].offset) {
        struct checkpoint point = points.items[i];
        size_t size = end - point.offset;
        ck_assert(deflate_read(point.reader, output + point.offset, size, section.input.size) ==
                  size);
        deflate_close(point.reader);
    }
    ck_assert(memcmp(output, original, SIZE) == 0);
    VEC_FREE(&points);
}
END_TEST

START_TEST(a_flipped_bit_is_noticed_in_any_piece)
{
    static uint8_t output[SIZE];
    struct compressed input = make_zlib_section(1).input;
    for (size_t at = 100; at < input.size; at += input.size / 8) {
        packed[at] ^= 4;
        ck_assert(!inflate_in_pieces(input, output, 4).is_verified ||
                  memcmp(output, original, SIZE) == 0);
        packed[at] ^= 4;
    }
    packed[input.size - 1] ^= 1;
    ck_assert(!inflate_in_pieces(input, NULL, 4).is_verified);
}
END_TEST

void add_inflater_tests(TCase *tests)
{
    tcase_add_test(tests, gives_a_prefix_and_then_the_whole);
    tcase_add_test(tests, gives_nothing_of_a_damaged_section);
    tcase_add_loop_test(tests, pieces_join_for_any_number_of_workers, 0, 3);
    tcase_add_test(tests, each_checkpoint_leads_to_the_next);
    tcase_add_test(tests, a_flipped_bit_is_noticed_in_any_piece);
}

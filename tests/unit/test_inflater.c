#include "base/blob.h"
#include "base/image.h"
#include "base/log.h"
#include "compress/decoder.h"
#include "compress/inflater.h"
#include "suites.h"

#include <stdlib.h>
#include <string.h>
#include <zstd.h>

enum { SIZE = 3 << 20 };

static uint8_t original[SIZE];
static uint8_t packed[2 * SIZE];
static struct image image = {.data = packed, .size = sizeof packed, .reserved = sizeof packed};

static struct damage damage;

/* Packs random bytes as two concatenated streams. */
static struct compressed_section make_section(void)
{
    random_seed(1);
    for (size_t i = 0; i < SIZE; i++)
        original[i] = (uint8_t)random_bits(4);
    size_t size = ZSTD_compress(packed, sizeof packed, original, SIZE / 2, 1);
    size += ZSTD_compress(packed + size, sizeof packed - size, original + SIZE / 2, SIZE / 2, 1);
    damage_init(&damage, "generated", &log_silence);
    return (struct compressed_section){".test", {CODEC_ZSTD, packed, size}, SIZE, &image, &damage};
}

START_TEST(gives_a_prefix_and_then_the_whole)
{
    struct compressed_section section = make_section();
    struct blob *blob = inflater_open(&section);
    ck_assert_uint_eq(blob_prefix(blob, 100), 100);
    ck_assert_mem_eq(blob->data, original, 100);
    ck_assert_uint_eq(blob_whole(blob), SIZE);
    ck_assert(memcmp(blob->data, original, SIZE) == 0 && !damage.found);
    inflater_close(blob);
}
END_TEST

START_TEST(keeps_what_came_before_the_damage)
{
    struct compressed_section section = make_section();
    section.input.size -= 1000;
    struct blob *blob = inflater_open(&section);
    ck_assert_uint_eq(blob_prefix(blob, SIZE / 2), SIZE / 2);
    ck_assert(!damage.found);
    ck_assert_uint_lt(blob_whole(blob), SIZE);
    ck_assert(memcmp(blob->data, original, blob_whole(blob)) == 0 && damage.found);
    inflater_close(blob);
}
END_TEST

void add_inflater_tests(TCase *tests)
{
    tcase_add_test(tests, gives_a_prefix_and_then_the_whole);
    tcase_add_test(tests, keeps_what_came_before_the_damage);
}

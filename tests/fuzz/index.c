/* Fuzzes the saved index. The input lacks its checksums and gets the right ones here, so that the
 * fuzzer reaches what lies behind them. */
#include "base/answer.h"
#include "base/build_ids.h"
#include "base/bytes.h"
#include "base/checksum.h"
#include "base/layout.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/report.h"
#include "base/vec.h"
#include "format/index/file.h"
#include "fuzz.h"
#include "logs/producers.h"
#include "symbolizer/symbolizer.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum { SECTIONS_TO_ASK = 16, REQUESTS_PER_SECTION = 8, DATA_SIZE_OFFSET = 16 };

static byte_vec complete_file(const uint8_t *data, size_t size)
{
    byte_vec file = {0};
    bytes_put(&file, data, DATA_SIZE_OFFSET);
    bytes_put_uint(&file, size, 8);
    bytes_put(&file, data + INDEX_HEADER_SIZE, size - INDEX_HEADER_SIZE);
    for (size_t start = 0; start < size; start += INDEX_CHUNK_SIZE)
        bytes_put_uint(&file,
                       checksum_crc32(0, file.items + start, MIN(size - start, INDEX_CHUNK_SIZE)),
                       INDEX_CHECKSUM_SIZE);
    return file;
}

/* A frame's return address also leads to the saved code and calls. */
static void ask_as_frames(struct symbolizer *symbolizer, const struct query *queries, size_t count)
{
    struct log_frame frames[SECTIONS_TO_ASK * REQUESTS_PER_SECTION];
    for (size_t i = 0; i < count; i++)
        frames[i] = (struct log_frame){.role = FRAME_RETURN,
                                       .offset_kind = OFFSET_LINKED,
                                       .offset = queries[i].value,
                                       .link = i % 2 == 0 ? FRAME_STARTS_TRACE : FRAME_FOLLOWS,
                                       .producer = &producers[PRODUCER_UNKNOWN]};
    struct error error;
    symbolizer_run_reports(symbolizer,
                           &(struct report_batch){&(struct report){.frame_count = count}, 1, frames,
                                                  count, .build_ids = &(struct build_ids){0}},
                           &(struct client){.receive = fuzz_touch_result}, &error);
}

static void ask_about(struct symbolizer *symbolizer)
{
    struct query queries[2 + SECTIONS_TO_ASK * REQUESTS_PER_SECTION] = {
        {.form = FORM_SYMBOL,
         .role = ROLE_RETURN,
         .symbol = "drive",
         .value = 4,
         .symbol_size = 0x30},
        {.form = FORM_SYMBOL, .symbol = "f()"},
    };
    size_t count = 2;
    const struct layout *layout = symbolizer_main_layout(symbolizer);
    for (size_t i = 0; i < MIN(layout->section_count, SECTIONS_TO_ASK); i++) {
        const struct section *section = &layout->sections[i];

        for (size_t j = 0; j < REQUESTS_PER_SECTION; j++)
            queries[count++] = (struct query){.form = FORM_FILE_ADDRESS,
                                              .role = j % 4 ? ROLE_RETURN : ROLE_VARIABLE,

                                              .value = section->address +
                                                       section->size / REQUESTS_PER_SECTION * j};
    }
    fuzz_ask(symbolizer, queries, count);
    ask_as_frames(symbolizer, queries + 2, count - 2);

    struct reason reason;
    struct error error;
    symbolizer_list_rows(symbolizer, &(struct client){.receive = fuzz_touch_result}, &reason,
                         &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < INDEX_HEADER_SIZE || memcmp(data, INDEX_MAGIC, INDEX_MAGIC_SIZE) != 0)
        return 0;
    byte_vec file = complete_file(data, size);
    int descriptor = memfd_create("index", 0);
    fuzz_require(pwrite(descriptor, file.items, file.count, 0) == (ssize_t)file.count);
    VEC_FREE(&file);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    struct symbolizer_options options = {
        .settings.gives_function_details = true, .selection = FRAMES_ALL, .file = path};
    struct error error;
    struct symbolizer *symbolizer = symbolizer_open(&options, &error);
    if (symbolizer) {
        ask_about(symbolizer);
        symbolizer_close(symbolizer);
    }
    close(descriptor);
    return 0;
}

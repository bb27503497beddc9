/* Fuzzes the saved index. The input lacks its checksums and gets the right ones here, so that the
 * fuzzer reaches what lies behind them. */
#include "base/bytes.h"
#include "fuzz.h"
#include "index/format.h"
#include "symbolize/batch.h"
#include "symbolize/module.h"
#include "symbolize/return_address.h"

#include <stdio.h>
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
                       index_checksum(file.items + start, MIN(size - start, INDEX_CHUNK_SIZE)),
                       INDEX_CHECKSUM_SIZE);
    return file;
}

static void touch_answer(void *context, size_t index, const struct answer *answer)
{
    (void)context;
    (void)index;
    fuzz_touch(answer->reason.file_name);
    fuzz_touch(answer->reason.build_id);
    for (size_t i = 0; i < answer->frames.count; i++) {
        fuzz_touch(answer->frames.comp_dir);
        fuzz_touch(answer->frames.items[i].function);
        fuzz_touch(answer->frames.items[i].file);
        fuzz_touch(answer->frames.details[i].source_name);
        fuzz_touch(answer->frames.details[i].file);
    }
}

static void touch_row(void *context, struct place row)
{
    (void)context;
    fuzz_touch(row.section->name);
}

static void ask_about(struct module *module)
{
    struct symbol_choice choice;
    module_choose_symbol(module, &(struct symbol_query){"drive", 4, 0x30, true}, &choice);
    module_choose_symbol(module, &(struct symbol_query){.name = "f()"}, &choice);
    module_visit_rows(module, touch_row, NULL);

    const struct layout *layout = module_layout(module);
    struct batch *batch = batch_create(FRAMES_ALL);
    for (size_t i = 0; i < MIN(layout->section_count, SECTIONS_TO_ASK); i++) {
        const struct section *section = &layout->sections[i];
        for (size_t j = 0; j < REQUESTS_PER_SECTION; j++) {
            struct location location =
                location_in_section(section, section->size / REQUESTS_PER_SECTION * j);
            return_address_is_trampoline(module, location);
            batch_add(batch, module, return_address_to_call(module, location));
        }
    }
    batch_run(batch, touch_answer, NULL);
    batch_free(batch);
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

    struct module_options options = {.gives_function_details = true};
    struct error error;
    struct module *module = module_open(path, &options, &error);
    if (module)
        ask_about(module);
    module_close(module);
    close(descriptor);
    return 0;
}

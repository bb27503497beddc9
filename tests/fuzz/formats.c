/* Fuzzes the formats that we read without libbfd, and Go's table, through the symbolizer. */
#include "base/answer.h"
#include "base/compiler.h"
#include "base/cursor.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/problem.h"
#include "base/query.h"
#include "base/settings.h"
#include "format/format.h"
#include "format/object.h"
#include "format/pe/headers.h"
#include "fuzz.h"
#include "symbolizer/symbolizer.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { REQUESTS_PER_SECTION = 12, SECTION_LIMIT = 4 };

static void ask_about(const char *path)
{
    struct symbolizer_options options = {.selection = FRAMES_ALL, .file = path};
    options.settings =
        (struct settings){.default_architecture = "arm64", .gives_function_details = true};
    struct error error;
    struct symbolizer *symbolizer = symbolizer_open(&options, &error);
    if (!symbolizer)
        return;

    struct query queries[1 + REQUESTS_PER_SECTION * SECTION_LIMIT] = {
        {.form = FORM_SYMBOL, .symbol = "drive"}};
    const struct layout *layout = symbolizer_main_layout(symbolizer);
    size_t count = 1;
    for (size_t n = 0; n < layout->section_count && count < COUNT_OF(queries); n++) {
        const struct section *section = &layout->sections[n];
        for (size_t i = 0; section->is_allocated && i < REQUESTS_PER_SECTION; i++)
            queries[count++] = (struct query){
                .form = FORM_RUN_TIME,
                .value = section->address + section->size / REQUESTS_PER_SECTION * i + i % 3};
    }
    fuzz_ask(symbolizer, queries, count);
    struct reason reason;
    symbolizer_list_rows(symbolizer, &(struct client){.receive = fuzz_touch_result}, &reason,
                         &error);
    symbolizer_close(symbolizer);
}

/* libbfd would open any other PE file. */
static bool names_pdb(struct cursor file)
{
    struct pe_headers headers;
    return pe_format.has_magic(file) && pe_read_headers(file, &headers) &&
           pe_leaves_all_to_pdb(&headers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("file", 0);
    fuzz_require(pwrite(descriptor, data, size, 0) == (ssize_t)size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    struct cursor start = cursor_make(data, size, 0, false);
    if (macho_format.may_start(data, size) || wasm_format.has_magic(start) ||
        pdb_format.has_magic(start) || names_pdb(start)) {
        ask_about(path);
    } else if (macho_format.has_magic(start)) {
        struct error error;
        struct archive_set archives = {0};
        struct object_choice choice = {.member = "inlines.o", .archives = &archives};
        object_close(object_open(path, &choice, &log_silence, &error));
        archive_set_free(&archives);
    }
    close(descriptor);
    return 0;
}

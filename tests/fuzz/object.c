/* Fuzzes whole ELF files, through the symbolizer: headers, compressed sections, relocations,
 * symbols and DWARF. */
#include "format/object.h"
#include "base/answer.h"
#include "base/layout.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/problem.h"
#include "base/query.h"
#include "format/elf/file.h"
#include "format/elf/relocation.h"
#include "format/format.h"
#include "fuzz.h"
#include "symbolizer/symbolizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Few enough to be answered without threads. */
enum { REQUEST_COUNT = 48 };

static void ask_about(const char *path)
{
    struct symbolizer_options options = {.selection = FRAMES_ALL, .file = path};
    struct error error;
    struct symbolizer *symbolizer = symbolizer_open(&options, &error);
    fuzz_require(symbolizer != NULL);

    struct query queries[1 + REQUEST_COUNT] = {
        {.form = FORM_SYMBOL, .symbol = "main", .symbol_size = 16}};
    const struct section *text = layout_find_section(symbolizer_main_layout(symbolizer), ".text");
    size_t count = 1;
    for (size_t i = 0; text && text->is_code && i < REQUEST_COUNT; i++)
        queries[count++] = (struct query){
            .form = FORM_RUN_TIME, .value = text->address + text->size / REQUEST_COUNT * i + i % 3};
    fuzz_ask(symbolizer, queries, count);
    symbolizer_close(symbolizer);
}

/* Relocates zeros in place of each section. Returns false if libbfd would be asked to help. */
static bool relocates_by_itself(struct object *object, size_t file_size)
{
    bool known = true;
    for (size_t i = 0; known && i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        size_t size = section->size < file_size ? (size_t)section->size : file_size;
        uint8_t *bytes = memory_zeroed(size, 1);
        bool has_unknown_type =
            elf_apply_relocations(object, section, bytes, size).has_unknown_type;
        /* These have types of their own, and are never read. */
        known = !has_unknown_type || startswith(section->name, ".text") ||
                startswith(section->name, ".eh_frame");
        free(bytes);
    }
    return known;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("object", 0);
    fuzz_require(pwrite(descriptor, data, size, 0) == (ssize_t)size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    struct error error;
    struct object *object = object_open(path, NULL, &log_silence, &error);
    /* Other formats, and types of relocation that we do not know, are libbfd's work. */
    if (object && object->format == &elf_format &&
        (!object->layout.is_relocatable || relocates_by_itself(object, size)))
        ask_about(path);
    object_close(object);
    close(descriptor);
    return 0;
}

/* Fuzzes whole ELF files, through a module: headers, compressed sections, relocations, symbols and
 * DWARF. */
#include "object/object.h"
#include "base/memory.h"
#include "fuzz.h"
#include "object/relocation.h"
#include "symbolize/batch.h"
#include "symbolize/module.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Few enough to be answered without threads. */
enum { REQUEST_COUNT = 48 };

static void touch_answer(void *context, size_t index, const struct answer *answer)
{
    (void)context;
    (void)index;
    for (size_t i = 0; i < answer->frames.count; i++) {
        fuzz_touch(answer->frames.items[i].function);
        fuzz_touch(answer->frames.items[i].file);
    }
}

static void ask_about(struct module *module)
{
    struct symbol_choice choice;
    module_choose_symbol(module, &(struct symbol_query){.name = "main", .size = 16}, &choice);

    const struct section *text = layout_find_section(module_layout(module), ".text");
    if (!text || !text->is_code)
        return;
    struct batch *batch = batch_create(FRAMES_ALL);
    for (size_t i = 0; i < REQUEST_COUNT; i++)
        batch_add(batch, module, location_in_section(text, text->size / REQUEST_COUNT * i + i % 3));
    batch_run(batch, touch_answer, NULL);
    batch_free(batch);
}

static uint64_t place_section(struct object *object, const struct section *section)
{
    (void)object;
    return section->linear;
}

/* Relocates zeros in place of each section. Returns false if libbfd would be asked to help. */
static bool relocates_by_itself(const char *path, size_t file_size)
{
    static const struct log_sink silent;
    struct error error;
    struct object *object = object_open(path, NULL, &silent, &error);
    bool known = object != NULL;
    for (size_t i = 0; known && i < object->layout.section_count; i++) {
        const struct section *section = &object->layout.sections[i];
        size_t size = section->size < file_size ? (size_t)section->size : file_size;
        uint8_t *bytes = memory_zeroed(size, 1);
        bool has_unknown_type =
            relocation_apply(object, section, bytes, size, place_section).has_unknown_type;
        /* These have types of their own, and are never read. */
        known = !has_unknown_type || startswith(section->name, ".text") ||
                startswith(section->name, ".eh_frame");
        free(bytes);
    }
    object_close(object);
    return known;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("object", 0);
    fuzz_require(pwrite(descriptor, data, size, 0) == (ssize_t)size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    struct module_options options = {0};
    struct error error;
    struct module *module = module_open(path, &options, &error);
    /* Other formats, and types of relocation that we do not know, are libbfd's work. */
    if (module && module_layout(module)->is_elf &&
        (!module_layout(module)->is_relocatable || relocates_by_itself(path, size)))
        ask_about(module);
    module_close(module);
    close(descriptor);
    return 0;
}

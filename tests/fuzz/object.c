/* Fuzzes whole ELF files, through a module: headers, compressed sections, symbols and DWARF. */
#include "fuzz.h"
#include "symbolize/batch.h"
#include "symbolize/module.h"

#include <stdio.h>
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
    struct module_symbol symbol;
    module_find_symbol(module, "main", &symbol);

    const struct section *text = layout_find_section(module_layout(module), ".text");
    if (!text || !text->is_code)
        return;
    struct batch *batch = batch_create(FRAMES_ALL);
    for (size_t i = 0; i < REQUEST_COUNT; i++)
        batch_add(batch, module, location_in_section(text, text->size / REQUEST_COUNT * i + i % 3));
    batch_run(batch, touch_answer, NULL);
    batch_free(batch);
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
    /* Other formats, and relocation, are libbfd's work. */
    if (module && module_layout(module)->is_elf && !module_layout(module)->is_relocatable)
        ask_about(module);
    module_close(module);
    close(descriptor);
    return 0;
}

/* Fuzzes whole linked ELF files: headers, compressed sections, symbols and the resolver. */
#include "fuzz.h"
#include "object/headers.h"
#include "object/libbfd.h"
#include "resolve/resolver.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Few enough to be answered without threads. */
enum { TARGET_COUNT = 48 };

static void touch_answer(void *context, size_t index, const struct answer *answer)
{
    (void)context;
    (void)index;
    for (size_t i = 0; i < answer->frames.count; i++) {
        fuzz_touch(answer->frames.items[i].function);
        fuzz_touch(answer->frames.items[i].file);
    }
}

static void ask_about(struct object *object)
{
    uint64_t base;
    headers_load_base(object, &base);
    struct resolver_options options = {.selection = FRAMES_ALL};
    struct resolver *resolver = resolver_open(object, &options);
    symbols_named(resolver->symbols, "main");

    const struct section *text = object_find_section(object, ".text");
    if (text && text->is_code) {
        struct target targets[TARGET_COUNT];
        for (size_t i = 0; i < TARGET_COUNT; i++)
            targets[i] =
                (struct target){TARGET_OFFSET, text->size / TARGET_COUNT * i + i % 3, text};
        resolver_run(resolver, targets, TARGET_COUNT, touch_answer, NULL);
    }
    resolver_close(resolver);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int descriptor = memfd_create("object", 0);
    fuzz_require(pwrite(descriptor, data, size, 0) == (ssize_t)size);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);

    libbfd_start();
    struct open_failure failure;
    struct object *object = object_open(path, NULL, &failure);
    /* Relocation is libbfd's work, and its failure rightly ends the program. */
    if (object && object->is_elf && !object->is_relocatable) {
        object->damage.found = true;
        ask_about(object);
    }
    object_close(object);
    close(descriptor);
    return 0;
}
